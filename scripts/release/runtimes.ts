// Bun is only the packager: each binary is one of its runtimes with the bundle appended.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../../src/model/errors.ts';

export const BUN_VERSION = '1.4.4';

/** By krew's `os/arch`. `name` is the npm package under `@oven`, and the hash is npm's own for its tarball. */
const RUNTIMES: Record<string, { name: string; integrity: string }> = {
  'linux/amd64': {
    name: 'bun-linux-x64',
    integrity: 'sha512-CHbbkmHVM28T1GFq+6GL4Ao4ujwwYwj1CxFFwEFzLanPfNsId9AhbIP0Q4reWuWBkGimUkoQygrK7Rgjtj3vog==',
  },
  'linux/arm64': {
    name: 'bun-linux-aarch64',
    integrity: 'sha512-ZTVtpf9zmHSBVPX1sBwe5agGb/rN34yPGg/Hby8e2Ax2uCUA2URZKlZH7qLntK7qaFJCMXh9v0GWNYN2zINz1w==',
  },
  'darwin/amd64': {
    name: 'bun-darwin-x64',
    integrity: 'sha512-oKGcxLsvh4oHjAo28nPm8c/xN0o/OmGyj1IHYc94vprkWsW2hNg2keEZt5f40cI5Hvu4jDlSRTR0UNpv1UIAxw==',
  },
  'darwin/arm64': {
    name: 'bun-darwin-aarch64',
    integrity: 'sha512-zW/hxwc8sJAILGwB5eTC4i48ouGXf0V4lrxmEOk3JIE6JkYVW1TZh1E2pIempqsezgW1sckTIIDudFON8bJ2Mw==',
  },
  'windows/amd64': {
    name: 'bun-windows-x64',
    integrity: 'sha512-a3LNctBVO8PjePsFZfwDleF2JXYf2BfQ1u/PLRnBDLnC2Riml+4+LgJpKj4xRGhB92KweGyQI5PXaTkP9qypMQ==',
  },
};

export const HOST = `${process.platform}/${process.arch === 'x64' ? 'amd64' : process.arch}`;

export type Runtime = { target: string; executable: string };

function download(name: string, cache: string, file: string): void {
  mkdirSync(cache, { recursive: true });
  const partial = mkdtempSync(join(cache, 'partial-'));
  try {
    execFileSync('npm', ['pack', '--loglevel', 'error', `@oven/${name}@${BUN_VERSION}`], { cwd: partial });
    renameSync(join(partial, file), join(cache, file));
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}

/** Unpacks it under `scratch`. A cached tarball is checked as a new one is. */
export function obtainRuntime(platform: string, scratch: string): Runtime {
  const runtime = RUNTIMES[platform];
  if (!runtime) throw new UserError(`There is no runtime for ${platform}.`, 'Build on Linux or macOS.');
  const { name, integrity } = runtime;
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'policy-doctor-release');
  const file = `oven-${name}-${BUN_VERSION}.tgz`;
  const tarball = join(cache, file);
  const folder = join(scratch, name);
  if (!existsSync(folder)) {
    if (!existsSync(tarball)) download(name, cache, file);
    if (`sha512-${createHash('sha512').update(readFileSync(tarball)).digest('base64')}` !== integrity)
      throw new UserError(`${tarball} does not have the pinned hash.`, 'Delete it, and run the release again.');
    mkdirSync(folder);
    execFileSync('tar', ['-xzf', tarball, '-C', folder]);
  }
  return {
    target: name.replace('aarch64', 'arm64'),
    executable: join(folder, 'package', 'bin', platform.startsWith('windows') ? 'bun.exe' : 'bun'),
  };
}
