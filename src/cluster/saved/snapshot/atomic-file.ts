import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { messageOf, UserError } from '../../../model/errors.ts';
import { stringAt } from '../../../model/json.ts';

const BATCH_CHARACTERS = 2 * 1024 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  ENOTDIR: 'its folder does not exist',
  EACCES: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
};

/**
 * A private file that appears whole or not at all. Writes are synchronous, because a scan cannot be
 * paused. With a name that ends in `.gz`, each batch is a gzip member, and together they are one gzip file.
 */
export class AtomicFile {
  readonly #name: string;
  readonly #target: string;
  readonly #temporary: string;
  #descriptor: number | undefined;
  #batch = '';
  bytes = 0;

  constructor(name: string) {
    this.#name = name;
    this.#target = this.#attempt(() => {
      const existing = statSync(name, { throwIfNoEntry: false });
      if (name === '-' || /(^|[/\\])$/.test(name) || existing?.isFile() === false) throw new Error('it is not a file');
      return existing ? realpathSync(name) : name;
    });
    this.#temporary = join(dirname(this.#target), `.${basename(this.#target)}.${randomBytes(4).toString('hex')}`);
    this.#descriptor = this.#attempt(() => openSync(this.#temporary, 'wx', 0o600));
    process.once('exit', this.discard);
  }

  write(text: string): void {
    this.#batch += text;
    if (this.#batch.length >= BATCH_CHARACTERS) this.#flush();
  }

  commit(): void {
    this.#flush();
    this.#attempt(() => {
      if (this.#descriptor !== undefined) fsyncSync(this.#descriptor);
      this.#close();
      renameSync(this.#temporary, this.#target);
    });
  }

  /** Does nothing after `commit`. */
  readonly discard = (): void => {
    process.off('exit', this.discard);
    this.#close();
    rmSync(this.#temporary, { force: true });
  };

  #close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  #flush(): void {
    const descriptor = this.#descriptor;
    if (descriptor === undefined || this.#batch === '') return;
    const data = /\.gz$/i.test(this.#name) ? gzipSync(this.#batch) : Buffer.from(this.#batch);
    this.#batch = '';
    this.#attempt(() => writeFileSync(descriptor, data));
    this.bytes += data.length;
  }

  #attempt<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      const cause = CAUSES[stringAt(error, 'code') ?? ''] ?? messageOf(error);
      throw new UserError(`Cannot write ${this.#name}: ${cause}.`, 'Name another file, such as cluster.json.gz.');
    }
  }
}
