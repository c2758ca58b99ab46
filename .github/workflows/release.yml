name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    # For codesign.
    runs-on: macos-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "20"
          package-manager-cache: false
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci
      - name: Build
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          npm run release -- --homepage "$home" --base-url "$home/releases/download/$GITHUB_REF_NAME"
      - name: Try the macOS binaries
        run: |
          codesign --verify release/darwin-*/kubectl-policy_doctor
          release/darwin-arm64/kubectl-policy_doctor demo
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*.tar.gz release/policy-doctor.yaml
