import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { afterAll, expect } from 'vitest';
import { openSaved } from '../../../../src/cluster/saved/open.ts';
import { type Cluster, type Read, seen } from '../../../../src/model/cluster.ts';
import { UserError } from '../../../../src/model/errors.ts';

type Files = Record<string, string | Uint8Array | object>;

const root = mkdtempSync(join(tmpdir(), 'policy-doctor-saved-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

function bytesOf(content: Files[string]) {
  return Buffer.from(typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content));
}

export function folderOf(files: Files = {}) {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytesOf(content));
  }
  return folder;
}

export function fileOf(content: Files[string], name = 'input') {
  return join(folderOf({ [name]: content }), name);
}

export function tarOf(files: Files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, bytesOf(content));
  archive.finalize();
  return buffer(archive);
}

/** Each content is a file of its own. */
export function opened(...contents: Files[string][]) {
  return openSaved(contents.map((content) => fileOf(content)));
}

export function listOf(items: object[], kind = 'List', apiVersion = 'v1') {
  return { apiVersion, items, kind, metadata: { resourceVersion: '' } };
}

export async function everything(cluster: Cluster) {
  return (await Promise.all(cluster.discovery.resources.map((resource) => cluster.list(resource)))).flatMap(seen);
}

/** The names if they are known, and otherwise the reason. */
export async function names(answer: Promise<Read<{ metadata: { name: string } }[]>>) {
  const read = await answer;
  return read.known ? read.value.map(({ metadata }) => metadata.name) : read.reason;
}

/** The message of the `UserError`, without the scratch folder. */
export async function refusal(attempt: Promise<unknown>) {
  const error = await attempt.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(UserError);
  return error.message.replaceAll(root, '').replace(/[/\\]case-\w+[/\\]?/g, '');
}
