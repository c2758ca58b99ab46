import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { TestContext } from 'vitest';
import { authority, type CertificateOptions } from './certificates.ts';
import { FakeApiServer, type Handler } from './fake-api-server.ts';
import { startProxy } from './proxies.ts';

type Fields = Record<string, unknown>;
export type Parts = { cluster?: Fields; user?: Fields; context?: Fields; top?: Fields };
export type Stage = Awaited<ReturnType<typeof kubeconfigStage>>;

export const EXEC_V1 = 'client.authentication.k8s.io/v1';
/** Reserved, so it names no host: only the stage's proxy leads there. */
export const PROXIED_HOST = 'api.cluster.invalid';

/** A TLS server, a proxy and a folder, from which to make kubeconfigs. All are gone when the test ends. */
export async function kubeconfigStage(
  { onTestFinished }: Pick<TestContext, 'onTestFinished'>,
  { handler, certificate }: { handler?: Handler; certificate?: CertificateOptions } = {},
) {
  const ca = authority();
  const serving = ca.issue({ name: 'server', hosts: ['127.0.0.1', PROXIED_HOST], ...certificate });
  const tls = { ...serving, ca: ca.cert, requestCert: true, rejectUnauthorized: false };
  const server = await new FakeApiServer(handler, tls).start();
  const plain = await new FakeApiServer(handler).start();
  const proxy = await startProxy(new URL(server.url).port);
  const folder = mkdtempSync(join(tmpdir(), 'policy-doctor-kubeconfig-'));
  onTestFinished(() => {
    for (const listener of [server, plain, proxy]) listener.close();
    rmSync(folder, { recursive: true });
  });

  const file = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o700 });
    return join(folder, name);
  };
  const document = ({ cluster, user = { token: 'file-token' }, context, top }: Parts = {}) => ({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main', ...context } }],
    clusters: [
      { name: 'main', cluster: { server: server.url, 'certificate-authority-data': ca.caBundle, ...cluster } },
    ],
    users: [{ name: 'main', user }],
    ...top,
  });
  return {
    ca,
    serving,
    server,
    plain,
    proxy,
    folder,
    file,
    document,
    config: (parts?: Parts, name = 'config') => file(name, JSON.stringify(document(parts))),
    /** A user whose plugin, beside the kubeconfig, runs `script` and prints `status`. Both are shell text. */
    plugin(script: string, status: Fields = { token: 'plugin-token' }, exec: Fields = {}) {
      const credential = JSON.stringify({ apiVersion: exec.apiVersion ?? EXEC_V1, kind: 'ExecCredential', status });
      file('plugin', `#!/bin/sh\ncd "$(dirname "$0")"\necho >>runs\n${script}\ncat <<END\n${credential}\nEND\n`);
      return { exec: { apiVersion: EXEC_V1, command: './plugin', interactiveMode: 'IfAvailable', ...exec } };
    },
  };
}
