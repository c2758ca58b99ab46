import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { connect, contextNames } from '../../../../src/cluster/live/connect.ts';
import type { ConnectionFlags } from '../../../../src/cluster/live/flags.ts';
import { proxyFor } from '../../../../src/cluster/live/kubeconfig/proxy.ts';
import { resolveTarget } from '../../../../src/cluster/live/kubeconfig/target.ts';
import { UserError } from '../../../../src/model/errors.ts';
import { POD } from '../../../../src/model/kinds.ts';
import { HANDLED, type Handler } from '../../../support/fake-api-server.ts';
import { kubeconfigStage, type Parts, type Stage } from '../../../support/kubeconfig-stage.ts';

const SECRET = 'hunter2-hunter2';
const hooks = { userAgent: 'test' };
const runs = (stage: Stage) => readFileSync(join(stage.folder, 'runs')).length;
const answer =
  (code: number, body: string): Handler =>
  (_, response) =>
    response.writeHead(code).end(body) && HANDLED;

async function errorOf(flags: ConnectionFlags) {
  const error = await connect(flags, hooks)
    .then((connection) => connection.observe().finally(() => connection.close()))
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  const text = `${error.message} ${error.nextStep}`;
  expect(text).not.toContain(SECRET);
  return text;
}

beforeEach(() => {
  for (const name of ['KUBERNETES_SERVICE_HOST', 'POD_NAMESPACE']) vi.stubEnv(name, '');
  vi.stubEnv('KUBERC', 'off');
});
afterEach(() => vi.unstubAllEnvs());

describe('one clear error, without a credential in it', () => {
  test.for([
    ['', /No kubeconfig with a cluster .* no in-cluster/],
    [`users:\n- user: {token: ${SECRET}\n  x: [`, /not valid YAML at line \d/],
    [SECRET, /is not a kubeconfig/],
    ['kind: Pod', /is not a kubeconfig/],
    ['clusters: yes', /"clusters" is not a list/],
    ['contexts: [{name: b}, {name: a}]', /selects no cluster.*--context: a, b/],
    ['current-context: gone', /no context "gone"/],
  ])('for a kubeconfig of %j', async ([content, message], t) => {
    const stage = await kubeconfigStage(t);
    expect(await errorOf({ kubeconfig: stage.file('config', content) })).toMatch(message);
  });

  // biome-ignore format: a table
  test.for<[RegExp, (s: Stage) => Parts & { flags?: ConnectionFlags }]>([
    [/no such file/, (s) => ({ flags: { kubeconfig: join(s.folder, 'none') } })],
    [/it is a folder/, (s) => ({ flags: { kubeconfig: s.folder } })],
    [/looks like file contents/, () => ({ flags: { kubeconfig: `users:\n  token: ${SECRET}` } })],
    [/no cluster "gone"/, () => ({ context: { cluster: 'gone' } })],
    [/"main" has no server/, () => ({ cluster: { server: '' } })],
    [/not a valid URL/, () => ({ cluster: { server: `https://u:${SECRET}@` } })],
    [/not a valid proxy/, () => ({ cluster: { 'proxy-url': `ftp://u:${SECRET}@127.0.0.1` } })],
    [/not PEM/, () => ({ cluster: { 'certificate-authority-data': SECRET } })],
    [/stray character/, () => ({ user: { token: `${SECRET}\n${SECRET}` } })],
    [/"token" is not a string/, () => ({ user: { token: [SECRET] } })],
    [/without its key/, (s) => ({ user: { 'client-certificate-data': btoa(s.ca.cert) } })],
    [/do not belong together/, (s) => ({ user: { 'client-certificate-data': btoa(s.ca.cert), 'client-key-data': btoa(s.serving.key) } })],
    [/auth-provider "gcp"/, () => ({ user: { 'auth-provider': { name: 'gcp' } } })],
    [/control character/, () => ({ flags: { as: 'a\nb' } })],
    [/not a duration/, () => ({ flags: { 'request-timeout': 'soon' } })],
    [/was not found\. Get it here/, (s) => ({ user: s.plugin('', {}, { command: './none', installHint: 'Get it here' }) })],
    [/printed no .* credential/, (s) => ({ user: s.plugin(`echo ${SECRET}`) })],
    [/its authority is unknown/, () => ({ cluster: { 'certificate-authority-data': '' } })],
    [/it is not for other\.invalid/, () => ({ flags: { 'tls-server-name': 'other.invalid' } })],
    [/TLS handshake/, (s) => ({ cluster: { server: s.plain.url.replace('http', 'https') } })],
    [/Cannot reach https:..127.*refused/, (s) => { s.server.close(); return { cluster: { server: s.server.url.replace('//', `//u:${SECRET}@`) } }; }],
    [/through the proxy 127.*refused/, (s) => { s.proxy.close(); return { cluster: { 'proxy-url': `http://u:${SECRET}@${s.proxy.address}` } }; }],
  ])('%s', async ([message, setUp], t) => {
    const stage = await kubeconfigStage(t);
    const { flags, ...parts } = setUp(stage);
    expect(await errorOf({ kubeconfig: stage.config(parts), ...flags })).toMatch(message);
  });

  test.for<[RegExp, Parameters<typeof kubeconfigStage>[1]]>([
    [/it has expired/, { certificate: { days: -1 } }],
    [/refused your credentials/, { handler: answer(401, SECRET) }],
    [/refused access/, { handler: answer(403, `no entry for ${SECRET}`) }],
    [/not answer as a Kubernetes API server.*"Sign in"/, { handler: answer(200, '<html><title>Sign in</title>') }],
    [/not answer as a Kubernetes API server/, { handler: () => ({}) }],
    [/no answer in 2s.*--request-timeout/, { handler: () => HANDLED }],
  ])('%s', async ([message, options], t) => {
    const kubeconfig = (await kubeconfigStage(t, options)).config({ user: { token: SECRET } });
    expect(await errorOf({ kubeconfig, 'request-timeout': '2' })).toMatch(message);
  });
});

describe('credentials', () => {
  const only =
    (isValid: (identity?: string) => boolean): Handler =>
    (request, response) =>
      isValid(request.client ?? request.headers.authorization?.[0]) ? undefined : answer(401, '')(request, response);

  async function listMany(t, kubeconfig: string, afterObserving = () => {}) {
    const onPrompt = vi.fn();
    const connection = await connect({ kubeconfig }, { ...hooks, onPrompt });
    t.onTestFinished(() => connection.close());
    const cluster = await connection.observe();
    afterObserving();
    const reads = await Promise.all([...'abcdefgh'].map((namespace) => cluster.list(POD, { namespace })));
    return { cluster, onPrompt, isRead: reads.every(({ known }) => known) };
  }

  test('are renewed once for all the requests that a 401 met', async (t) => {
    let valid = 'Bearer token-1';
    const stage = await kubeconfigStage(t, { handler: only((identity) => identity === valid) });
    const user = stage.plugin('N=$(($(wc -l <runs)))', { token: 'token-$N' });
    const { isRead, onPrompt } = await listMany(t, stage.config({ user }), () => {
      valid = 'Bearer token-2';
    });
    expect([isRead, runs(stage), onPrompt.mock.calls.length]).toEqual([true, 2, 2]);
  });

  test('are renewed when they expire, with new connections for a new certificate', async (t) => {
    const stage = await kubeconfigStage(t);
    const [first, second] = ['first', 'second'].map((name, index) => {
      const { cert, key } = stage.ca.issue({ name });
      const expirationTimestamp = new Date(Date.now() + (index ? 9 : 1) * 3_600_000).toISOString();
      return { clientCertificateData: cert, clientKeyData: key, expirationTimestamp };
    });
    t.onTestFinished(() => void vi.useRealTimers());
    await listMany(t, stage.config({ user: stage.plugin('', first) }), () => {
      stage.plugin('', second);
      vi.setSystemTime(Date.now() + 2 * 3_600_000);
    });
    expect(new Set(stage.server.requestsFor('/pods').map(({ client }) => client))).toEqual(new Set(['second']));
    expect(runs(stage)).toBe(2);
  });

  test('in a token file are read again after a 401', async (t) => {
    let valid = 'Bearer old';
    const stage = await kubeconfigStage(t, { handler: only((identity) => identity === valid) });
    const { isRead } = await listMany(t, stage.config({ user: { tokenFile: stage.file('token', 'old') } }), () => {
      stage.file('token', 'new');
      valid = 'Bearer new';
    });
    expect(isRead).toBe(true);
  });

  test('of OIDC are used as saved, and no password shows in the source', async (t) => {
    const stage = await kubeconfigStage(t);
    const user = { 'auth-provider': { name: 'oidc', config: { 'id-token': 'saved' } } };
    await listMany(t, stage.config({ user }));
    expect(stage.server.requests[0].headers.authorization).toEqual(['Bearer saved']);
    const server = `${stage.server.url.replace('//', `//u:${SECRET}@`)}/?token=${SECRET}`;
    const { cluster } = await listMany(t, stage.config({ cluster: { server } }));
    expect(cluster.source.server).toBe(stage.server.url);
  });

  test('come only from a plugin that kuberc allows', async (t) => {
    const stage = await kubeconfigStage(t);
    const kubeconfig = stage.config({ user: stage.plugin('') });
    const allow = (command: string) => {
      const policy = { credentialPluginPolicy: 'Allowlist', credentialPluginAllowlist: [{ command }] };
      const kuberc = { apiVersion: 'kubectl.config.k8s.io/v1beta1', kind: 'Preference', ...policy };
      vi.stubEnv('KUBERC', stage.file('kuberc', JSON.stringify(kuberc)));
    };
    allow('other');
    expect(await errorOf({ kubeconfig })).toMatch(/not allowed.*kuberc/);
    allow(join(stage.folder, 'plugin'));
    expect((await listMany(t, kubeconfig)).isRead).toBe(true);
    expect(runs(stage)).toBe(1);
  });
});

test("a pod's service account is used only when no kubeconfig names a cluster", async (t) => {
  const stage = await kubeconfigStage(t);
  for (const [name, text] of Object.entries({ token: 't', 'ca.crt': stage.ca.cert, namespace: 'ops' })) {
    stage.file(name, text);
  }
  vi.stubEnv('KUBERNETES_SERVICE_HOST', '::1');
  vi.stubEnv('KUBERNETES_SERVICE_PORT', '6443');
  expect(resolveTarget({ kubeconfig: stage.file('empty', '') }, stage.folder)).toMatchObject({
    address: 'https://[::1]:6443',
    namespace: 'ops',
    authority: stage.ca.cert,
    user: { fields: { tokenFile: 'token' }, folder: stage.folder },
  });
  expect(resolveTarget({ kubeconfig: stage.config() }, stage.folder).address).toBe(stage.server.url);
  expect(() => resolveTarget({ kubeconfig: stage.file('empty', ''), context: 'a' }, stage.folder)).toThrow(UserError);
});

test('completion lists contexts, and nothing for a broken file', async (t) => {
  const stage = await kubeconfigStage(t);
  expect(contextNames({ kubeconfig: stage.config() })).toEqual(['main']);
  expect(contextNames({ kubeconfig: stage.file('broken', '{') })).toEqual([]);
});

test.each([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other.org, EXAMPLE.com', false],
  ['api.example.com', '*.example.com', false],
  ['example.com', '.example.com', true],
  ['api.example.com', 'ample.com', true],
  ['api.example.com', 'example.com:443', false],
  ['api.example.com:6443', 'example.com:443', true],
  ['192.0.2.7', '192.0.2.0/24', false],
  ['192.0.2.7', '192.0.2.70,192.0.2.0/99,2.7', true],
  ['[2001:db8::1]', '[2001:db8::1]:443', false],
  ['[2001:db8::1]', '2001:db8::/32', false],
  ['localhost', '', false],
])('%s with NO_PROXY=%j is proxied: %s', (host, NO_PROXY, isProxied) => {
  const proxy = proxyFor(new URL(`https://${host}`), undefined, { https_proxy: 'proxy.invalid:3128', NO_PROXY });
  expect(proxy?.href).toBe(isProxied ? 'http://proxy.invalid:3128/' : undefined);
});
