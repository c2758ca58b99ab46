import { defineConfig } from 'vitest/config';

// Apart from `npm test`, as these need the files of `npm run release`, and the registry.
export default defineConfig({
  test: {
    include: ['test/release/*.test.ts'],
    globalSetup: ['test/support/setup/binaries.ts'],
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
