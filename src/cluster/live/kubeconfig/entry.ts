import path from 'node:path';
import { UserError } from '../../../model/errors.ts';
import { type Entry, readNamedFile } from './files.ts';

export const EDIT_KUBECONFIG = 'Correct the kubeconfig; `kubectl config view --minify` shows the part in use.';

/** An empty string counts as not set, as it does for kubectl. */
export function textOf({ fields }: Entry, field: string): string | undefined {
  const value = fields[field] ?? '';
  if (typeof value !== 'string') throw new UserError(`The kubeconfig's "${field}" is not a string.`, EDIT_KUBECONFIG);
  return value || undefined;
}

export function fileOf(entry: Entry, field: string): string | undefined {
  const file = textOf(entry, field);
  return file && path.resolve(entry.folder, file);
}

/** A certificate or key from the flag's file, or else the entry's file or its `-data` twin. */
export function pemOf(entry: Entry, field: string, flag: string | undefined): string | undefined {
  const data = flag ? undefined : textOf(entry, `${field}-data`);
  const file = flag || fileOf(entry, field);
  if (file && data) throw new UserError(`The kubeconfig sets both ${field} and ${field}-data.`, EDIT_KUBECONFIG);
  const pem = (file ? readNamedFile(field, file) : data && Buffer.from(data, 'base64'))?.toString();
  if (pem === undefined || pem.includes('-----BEGIN ')) return pem;
  if (file) throw new UserError(`The ${field} ${file} is not in PEM format.`, 'Check that it is the right file.');
  throw new UserError(`The kubeconfig's ${field}-data is not PEM in base64.`, EDIT_KUBECONFIG);
}
