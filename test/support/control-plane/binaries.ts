import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { messageOf } from '../../../src/model/errors.ts';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'] as const;
const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const DEFAULT_VERSION = '1.34.3';

export type Binaries = Record<(typeof PROGRAMS)[number], string>;

function locate(program: string, folders: string[]): string | undefined {
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

function locateAll(folders: string[]): Binaries | undefined {
  const entries = PROGRAMS.map((program) => [program, locate(program, folders)]);
  return entries.every(([, path]) => path) ? Object.fromEntries(entries) : undefined;
}

function versionOf(binaries: Binaries): string | undefined {
  return /v(\d+\.\d+\.\d+)/.exec(execFileSync(binaries['kube-apiserver'], ['--version'], { encoding: 'utf8' }))?.[1];
}

function install(installer: string, version: string, target: string): void {
  console.error(`Installing Kubernetes ${version} and etcd from conda-forge into ${target}`);
  mkdirSync(dirname(target), { recursive: true });
  // The programs run from any folder, so a rename can make the install atomic.
  const staging = mkdtempSync(`${target}-partial-`);
  const prefix = join(staging, 'environment');
  const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', '--prefix', prefix];
  try {
    execFileSync(installer, ['create', ...options, ...packages], { stdio: 'pipe' });
    renameSync(prefix, target);
  } catch (error) {
    const anotherRunWon = existsSync(target);
    if (!anotherRunWon) throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** Looks in KUBEBUILDER_ASSETS, on PATH and in the user's cache, then installs. The error says what to do. */
export function obtainBinaries(env = process.env): Binaries {
  const wanted = env.TEST_KUBERNETES?.replace(/^v/, '');
  const path = env.PATH?.split(delimiter).filter(Boolean) ?? [];
  const assets = env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : [];
  for (const folders of [[...assets, ...path], path]) {
    const present = locateAll(folders);
    if (present && (!wanted || versionOf(present) === wanted)) return present;
  }

  const version = wanted || DEFAULT_VERSION;
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'policy-doctor-tests', version);
  const failures = [];
  for (const name of INSTALLERS) {
    const installer = locate(name, path);
    try {
      if (installer && !existsSync(cache)) install(installer, version, cache);
    } catch (error) {
      failures.push(`${name} could not install them: ${messageOf(error)}`);
    }
  }
  const cached = locateAll([join(cache, 'bin')]);
  if (cached) return cached;
  throw new Error(
    [
      `No control plane was found for Kubernetes ${version}. It takes these programs:`,
      `  ${PROGRAMS.join(', ')}`,
      'Put them on PATH or in the folder that KUBEBUILDER_ASSETS names. Or install',
      'micromamba, mamba or conda, and they are fetched from conda-forge for you.',
      ...failures,
    ].join('\n'),
  );
}
