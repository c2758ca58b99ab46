import { createHash } from 'node:crypto';
import { createWriteStream, readFileSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { notice } from '../notices.ts';
import { BUN_VERSION } from './runtimes.ts';

/** Writes a .tar.gz with no owner and a fixed time, and returns its sha256. */
export async function writeArchive(path: string, name: string, binary: string): Promise<string> {
  const bun = notice(`Bun ${BUN_VERSION}`, readFileSync('scripts/release/runtime-notice.txt', 'utf8'));
  const archive = pack();
  const add = (entry: string, mode: number, content: Buffer | string): void =>
    void archive.entry({ name: entry, mode, mtime: new Date('2000-01-01T00:00:00Z') }, content);
  add(name, 0o755, readFileSync(binary));
  add('LICENSE', 0o644, readFileSync('LICENSE'));
  add('THIRD-PARTY-NOTICES.txt', 0o644, readFileSync('dist/THIRD-PARTY-NOTICES.txt', 'utf8') + bun);
  archive.finalize();
  await pipeline(archive, createGzip({ chunkSize: 2 ** 20 }), createWriteStream(path));
  return createHash('sha256').update(readFileSync(path)).digest('hex');
}
