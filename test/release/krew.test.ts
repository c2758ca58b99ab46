// krew's own rules. It is not packaged anywhere that CI could install it from.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { load } from 'js-yaml';
import { extract } from 'tar-stream';
import { expect, test } from 'vitest';
import pjson from '../../package.json' with { type: 'json' };

/** Where each kind of executable says which processor it is for. */
const MACHINES = {
  'linux/amd64': (file) => file.toString('latin1', 0, 4) === '\x7fELF' && file.readUInt16LE(18) === 62,
  'linux/arm64': (file) => file.toString('latin1', 0, 4) === '\x7fELF' && file.readUInt16LE(18) === 183,
  'darwin/amd64': (file) => file.toString('hex', 0, 8) === 'cffaedfe07000001',
  'darwin/arm64': (file) => file.toString('hex', 0, 8) === 'cffaedfe0c000001',
  'windows/amd64': (file) => file.subarray(file.readUInt32LE(60)).toString('hex', 0, 6) === '504500006486',
};

const manifest = load(readFileSync('release/policy-doctor.yaml', 'utf8'));
const nameOf = ({ selector: { matchLabels } }) => `${matchLabels.os}/${matchLabels.arch}`;

async function entriesOf(archive: Buffer) {
  const reader = extract();
  reader.end(gunzipSync(archive));
  const entries = [];
  for await (const entry of reader) {
    const chunks = [];
    for await (const chunk of entry) chunks.push(chunk);
    entries.push({ ...entry.header, content: Buffer.concat(chunks) });
  }
  return entries;
}

test.each(['krew-manifest.yaml', 'release/policy-doctor.yaml'])('%s is a valid manifest', (path) => {
  const { spec, ...head } = load(readFileSync(path, 'utf8'));
  expect(head).toEqual({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'policy-doctor' },
  });
  expect(spec).toMatchObject({
    version: `v${pjson.version}`,
    shortDescription: expect.stringMatching(/^.{1,50}$/),
    description: expect.stringContaining('webhooks'),
    caveats: expect.stringContaining('kubectl_complete-policy_doctor'),
  });
  expect(spec.platforms.map(nameOf)).toEqual(Object.keys(MACHINES));
  for (const platform of spec.platforms) {
    const [os, arch] = nameOf(platform).split('/');
    expect(platform).toEqual({
      selector: { matchLabels: { os, arch } },
      uri: expect.stringMatching(`_${os}_${arch}\\.tar\\.gz$`),
      sha256: expect.stringMatching(/^[0-9a-f]{64}$/),
      bin: os === 'windows' ? 'kubectl-policy_doctor.exe' : 'kubectl-policy_doctor',
    });
  }
});

test.each(manifest.spec.platforms)('the archive for $selector.matchLabels is as krew needs it', async (platform) => {
  const archive = readFileSync(`release/${basename(new URL(platform.uri).pathname)}`);
  expect(createHash('sha256').update(archive).digest('hex')).toBe(platform.sha256);
  const entries = await entriesOf(archive);
  expect(entries.map(({ name, type, mode }) => [name, type, mode])).toEqual([
    [platform.bin, 'file', 0o755],
    ['LICENSE', 'file', 0o644],
    ['THIRD-PARTY-NOTICES.txt', 'file', 0o644],
  ]);
  const [binary, licence, notices] = entries.map(({ content }) => content);
  expect(MACHINES[nameOf(platform)](binary)).toBe(true);
  expect(binary.includes(resolve('dist')), "it holds the builder's path").toBe(false);
  expect(licence.toString()).toBe(readFileSync('LICENSE', 'utf8'));
  for (const part of ['@oclif/core', '@kubernetes/client-node', 'Permission is hereby granted', 'JavaScriptCore'])
    expect(notices.toString()).toContain(part);
});

test.each([
  ['--platform plan9/amd64', 'There is no platform'],
  ['--base-url downloads', 'not an http or https address'],
])('a release with %s is refused, and the last one is kept', (line, expected) => {
  const run = () => execFileSync('npx', ['tsx', 'scripts/release.ts', ...line.split(' ')], { stdio: 'pipe' });
  expect(run).toThrow(expected);
  expect(load(readFileSync('release/policy-doctor.yaml', 'utf8'))).toEqual(manifest);
});
