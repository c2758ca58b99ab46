import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { boolYaml11Tag, CORE_SCHEMA, loadAll, mergeTag } from 'js-yaml';
import { unique } from '../../../model/collections.ts';
import { UserError } from '../../../model/errors.ts';
import { at, isRecord, type JsonRecord, listAt, numberAt, recordAt, stringAt } from '../../../model/json.ts';

/** A cluster, user or context. Its relative paths start at `folder`. */
export type Entry = { fields: JsonRecord; folder: string };

export type Kubeconfig = {
  /** The files that were looked for, whether or not they exist. */
  searched: string[];
  currentContext?: string;
  cluster: Map<string, Entry>;
  user: Map<string, Entry>;
  context: Map<string, Entry>;
};

const SECTIONS = ['cluster', 'user', 'context'] as const;
const CHECK_IT = 'Correct the file, or name another with --kubeconfig.';

const FILE_ERRORS: Record<string, string> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
};

/** Merges as kubectl does: the first file to set a name, or the current context, wins. */
export function loadKubeconfig(explicitFile: string | undefined): Kubeconfig {
  const searched = explicitFile ? [explicitFile] : defaultFiles();
  const merged: Kubeconfig = { searched, cluster: new Map(), user: new Map(), context: new Map() };
  for (const file of searched.filter((candidate) => explicitFile || existsSync(candidate))) {
    const document = parse(file);
    merged.currentContext ||= stringAt(document, 'current-context');
    for (const section of SECTIONS) {
      for (const [name, entry] of entriesOf(document, section, file)) {
        if (!merged[section].has(name)) merged[section].set(name, entry);
      }
    }
  }
  return merged;
}

export function readNamedFile(what: string, file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    const code = stringAt(error, 'code') ?? 'unreadable';
    // What was given as a path may be the key, token or kubeconfig itself.
    const shown = file.length > 250 || file.includes('\n') ? '(its path looks like file contents)' : file;
    throw new UserError(
      `Cannot read the ${what} ${shown}: ${FILE_ERRORS[code] ?? code}.`,
      'Check the path and its permissions.',
    );
  }
}

export function inKubeFolder(name: string): string {
  return path.join(process.env.HOME || homedir(), '.kube', name);
}

function defaultFiles(): string[] {
  const listed = process.env.KUBECONFIG;
  if (listed) return unique(listed.split(path.delimiter).filter(Boolean));
  return [inKubeFolder('config')];
}

function parse(file: string): JsonRecord {
  const bytes = readNamedFile('kubeconfig', file);
  // PowerShell's `>` writes UTF-16.
  const text = new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
  let document: unknown;
  try {
    document = loadAll(text, { schema: CORE_SCHEMA.withTags(boolYaml11Tag, mergeTag), json: true })[0] ?? {};
  } catch (error) {
    // The parser's own message quotes the file, credentials and all.
    const line = numberAt(error, 'mark', 'line');
    const where = line === undefined ? '' : ` at line ${line + 1}`;
    throw new UserError(`The kubeconfig ${file} is not valid YAML${where}.`, CHECK_IT);
  }
  if (!isRecord(document) || (document.kind ?? 'Config') !== 'Config') {
    throw new UserError(`${file} is not a kubeconfig.`, CHECK_IT);
  }
  return document;
}

function entriesOf(document: JsonRecord, section: string, file: string): Map<string, Entry> {
  if (!Array.isArray(document[`${section}s`] ?? [])) {
    throw new UserError(`In the kubeconfig ${file}, "${section}s" is not a list.`, CHECK_IT);
  }
  const entries = new Map<string, Entry>();
  for (const item of listAt(document, `${section}s`)) {
    const name = String(at(item, 'name') ?? '');
    if (entries.has(name)) throw new UserError(`The kubeconfig ${file} has two ${section}s named "${name}".`, CHECK_IT);
    entries.set(name, { fields: recordAt(item, section), folder: path.dirname(path.resolve(file)) });
  }
  return entries;
}
