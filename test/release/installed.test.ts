// Each way to install, used through real kubectl from outside the checkout.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { HOST, obtainRuntime } from '../../scripts/release/runtimes.ts';
import { useCluster } from '../support/cluster.ts';
import * as build from '../support/objects.ts';
import { jsonOf, spawnCommand } from '../support/program.ts';

const cluster = useCluster({ controllers: false });
const ARCHIVE = `release/kubectl-policy-doctor_${HOST.replace('/', '_')}.tar.gz`;

function folder(name: string) {
  const path = cluster.plane.workspace.path(name);
  mkdirSync(path, { recursive: true });
  return path;
}

/** As from a shell: `npm run` leaves variables that would steer another npm, and puts our tools on PATH. */
async function shell(script: string, ...args: string[]) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_ENV$)/.test(name)));
  env.PATH = env.PATH.replace(/[^:]*node_modules[^:]*:/g, '');
  return (await promisify(execFile)('bash', ['-ec', script, '-', ...args], { env })).stdout;
}

/** Each is given a prefix, and leaves the plugin and its completer in bin/. */
const INSTALLS = {
  archive: `mkdir "$1/bin"; tar -xzf ${ARCHIVE} -C "$1/bin"
    ln -s kubectl-policy_doctor "$1/bin/kubectl_complete-policy_doctor"`,
  tarball: 'npm install -g --prefix "$1" "$1/$(npm pack --silent --pack-destination "$1")"',
  // The files as they are now, committed or not.
  git: `git init -q --bare "$1/source.git"
    export GIT_DIR="$1/source.git" GIT_WORK_TREE=.
    git add -A; git -c user.name=test -c user.email=test@example.com -c commit.gpgSign=false commit -qm Source
    unset GIT_DIR GIT_WORK_TREE
    cd "$1"; npm install -g --prefix "$1" "git+file://$1/source.git"`,
};

beforeAll(() => cluster.create(build.validatingWebhooks('gone', [build.webhook('gone.example.com')])));

describe.each(Object.entries(INSTALLS))('installed from the %s', (name, install) => {
  const kubectl = (...args: string[]) => {
    // The binary must do without Node.
    const PATH = [folder(`${name}/bin`), ...(name === 'archive' ? [] : [dirname(process.execPath)])].join(':');
    const env = { PATH, KUBECONFIG: cluster.plane.kubeconfig() };
    return spawnCommand([cluster.plane.binaries.kubectl, ...args], { env, cwd: folder('elsewhere'), stdin: '' }).result;
  };
  beforeAll(() => shell(install, folder(name)).then(() => {}));

  test('help, the demo, runbooks and completion work', async () => {
    const outputs = [
      ['policy-doctor --help', 'kubectl policy-doctor [COMMAND]'],
      ['policy-doctor demo', 'webhook-deadlock'],
      ['policy-doctor explain webhook-deadlock', 'CONFIRM BY HAND'],
      ['__complete policy-doctor --context t', 'test\n:4'],
    ];
    for (const [line, text] of outputs)
      expect(await kubectl(...line.split(' '))).toMatchObject({ code: 0, stdout: expect.stringContaining(text) });
  });

  test('a live scan finds a dead webhook', async () => {
    const result = await kubectl('policy-doctor', '--context', 'test', 'webhooks', '-ojson');
    expect(result.code).toBe(1);
    expect(jsonOf(result).findings[0]).toMatchObject({ check: 'webhook-backend-missing' });
  });
});

describe("in a folder with someone else's .env and bunfig.toml", () => {
  async function effectsOn(binary: string, name: string) {
    const cwd = folder(name);
    writeFileSync(join(cwd, '.env'), `KUBECONFIG=${cluster.plane.kubeconfig()}\n`);
    writeFileSync(join(cwd, 'bunfig.toml'), 'preload = ["./preload.js"]\n');
    writeFileSync(join(cwd, 'preload.js'), 'require("node:fs").writeFileSync("ran", "");\n');
    const { stdout } = await spawnCommand([binary, '__complete', '--context', ''], { cwd }).result;
    return { readsEnv: stdout.includes('test'), runsPreload: existsSync(join(cwd, 'ran')) };
  }

  test('the released binary uses neither', async () => {
    await shell(`tar -xzf ${ARCHIVE} -C "$1"`, folder('released'));
    const binary = join(folder('released'), 'kubectl-policy_doctor');
    expect(await effectsOn(binary, 'first')).toEqual({ readsEnv: false, runsPreload: false });
  });

  test("a binary with Bun's defaults uses both, so the test above can fail", async () => {
    const binary = join(folder('defaults'), 'binary');
    const { executable } = obtainRuntime(HOST, folder('defaults'));
    await shell(
      'cp dist/cli.cjs "$1"; cd "$1"; "$2" build --compile cli.cjs --outfile binary',
      dirname(binary),
      executable,
    );
    expect(await effectsOn(binary, 'second')).toEqual({ readsEnv: true, runsPreload: true });
  });
});
