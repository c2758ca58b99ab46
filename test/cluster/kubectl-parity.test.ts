// Real kubectl is the oracle: given the same files, flags and environment, both programs must send the same
// credentials to the same place, or both refuse. No control plane is needed.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { inject, test } from 'vitest';
import { authority } from '../support/certificates.ts';
import { kubeconfigStage, type Parts, PROXIED_HOST, type Stage } from '../support/kubeconfig-stage.ts';
import { DOCTOR, spawnCommand } from '../support/program.ts';

type Setup = Parts & { args?: string[]; env?: Record<string, string | undefined> };

const NO_CA = { 'certificate-authority-data': undefined };
const BY_NAME = { server: `https://${PROXIED_HOST}` };
const REFUSED = { refused: true };
const bearer = (token: string) => ({ authorization: [`Bearer ${token}`] });
const FILE_TOKEN = bearer('file-token');
const PLUGIN_TOKEN = { ...bearer('plugin-token'), runs: 1 };

const files = (...paths: string[]) => ({ env: { KUBECONFIG: paths.join(':') } });
const pemFiles = (s: Stage, name: string) => {
  const { cert, key } = s.ca.issue({ name });
  return [s.file(`${name}.crt`, cert), s.file(`${name}.key`, key)];
};
const pemData = (s: Stage, name: string) => {
  const { cert, key } = s.ca.issue({ name });
  return { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
};
const other = (s: Stage) => {
  const text = JSON.stringify(
    s.document({ user: { token: 'other-token' }, cluster: { server: `${s.server.url}/other` } }),
  );
  return s.file('other', text.replaceAll('"main"', '"other"'));
};
const OTHER = { ...bearer('other-token'), path: '/other/api' };

// biome-ignore format: a table
const CASES: [string, (s: Stage) => Setup, object][] = [
  ['a token', () => ({}), FILE_TOKEN],
  ['~/.kube/config', (s) => ({ env: { KUBECONFIG: undefined, HOME: join(s.config({}, '.kube/config'), '../..') } }), FILE_TOKEN],
  ['the first current-context wins', (s) => files(other(s), s.config()), OTHER],
  ['the first of two same names wins', (s) => files(s.config({ user: { token: 'first' } }, 'a'), s.config()), bearer('first')],
  ['a name twice in one file', () => ({ top: { users: [{ name: 'main', user: { token: 'a' } }, { name: 'main', user: {} }] } }), REFUSED],
  ['missing and empty files', (s) => files(join(s.folder, 'none'), '', s.file('empty', ''), s.config()), FILE_TOKEN],
  ['UTF-16', (s) => files(s.file('wide', Buffer.from(`\ufeff${JSON.stringify(s.document())}`, 'utf16le'))), FILE_TOKEN],
  ['--kubeconfig over KUBECONFIG', (s) => ({ args: ['--kubeconfig', other(s)] }), OTHER],
  ['--context', (s) => ({ ...files(s.config(), other(s)), args: ['--context', 'other'] }), OTHER],
  ['--user', (s) => ({ ...files(s.config(), other(s)), args: ['--user', 'other'] }), { ...OTHER, path: '/api' }],
  ['--cluster', (s) => ({ ...files(s.config(), other(s)), args: ['--cluster', 'other'] }), { ...OTHER, ...FILE_TOKEN }],
  ['an unknown --context', () => ({ args: ['--context', 'none'] }), REFUSED],
  ['an unknown --user', () => ({ args: ['--user', 'none'] }), REFUSED],
  ['--server', (s) => ({ args: ['--server', `${s.server.url}/other/`] }), { ...OTHER, ...FILE_TOKEN }],
  ['flags alone', (s) => ({ ...files(s.file('empty', '')), args: ['--server', s.server.url, '--token', 'flag', '--certificate-authority', s.file('ca', s.ca.cert)] }), bearer('flag')],
  ['a context without a user', () => ({ context: { user: undefined }, args: ['--token', 'flag'] }), bearer('flag')],
  ['a relative tokenFile', (s) => s.file('token', 'saved\n') && { user: { tokenFile: 'token' } }, bearer('saved')],
  ['tokenFile over token', (s) => ({ user: { token: 'inline', tokenFile: s.file('token', 'saved') } }), bearer('saved')],
  ['a missing tokenFile', () => ({ user: { tokenFile: 'none' } }), REFUSED],
  ['a password', () => ({ user: { username: 'u', password: 'p' } }), { authorization: [`Basic ${btoa('u:p')}`] }],
  ['a password in the URL', (s) => ({ cluster: { server: s.server.url.replace('//', '//u:p%40@') } }), { authorization: [`Basic ${btoa('u:p@')}`] }],
  ['certificate data', (s) => ({ user: pemData(s, 'ops') }), { client: 'ops' }],
  ['relative certificate files', (s) => pemFiles(s, 'ops') && { user: { 'client-certificate': 'ops.crt', 'client-key': 'ops.key' } }, { client: 'ops' }],
  ['certificate flags', (s) => ({ user: {}, args: pemFiles(s, 'ops').map((file, i) => `--client-${i ? 'key' : 'certificate'}=${file}`) }), { client: 'ops' }],
  ['as, as-uid, as-groups and extras', () => ({ user: { token: 'file-token', as: 'zoë', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x/y': ['z'] } } }),
    { ...FILE_TOKEN, 'impersonate-user': [Buffer.from('zoë').toString('latin1')], 'impersonate-uid': ['7'], 'impersonate-group': ['a', 'b'], 'impersonate-extra-x%2fy': ['z'] }],
  ['--as and --as-group', () => ({ user: { token: 'file-token', as: 'old', 'as-groups': ['old'] }, args: ['--as', 'u', '--as-group', 'a', '--as-group', 'b,c'] }),
    { ...FILE_TOKEN, 'impersonate-user': ['u'], 'impersonate-group': ['a', 'b,c'] }],
  ['--as-group alone', () => ({ args: ['--as-group', 'a'] }), REFUSED],
  ['no token over http', (s) => ({ cluster: { server: s.plain.url } }), { plain: true }],
  ['a wrong authority', () => ({ cluster: { 'certificate-authority-data': authority().caBundle } }), REFUSED],
  ['NODE_TLS_REJECT_UNAUTHORIZED', () => ({ cluster: NO_CA, env: { NODE_TLS_REJECT_UNAUTHORIZED: '0' } }), REFUSED],
  ['an authority that is no root', (s) => ({ cluster: { 'certificate-authority-data': btoa(s.serving.cert) } }), FILE_TOKEN],
  ...(process.platform === 'linux' ? [["the system's authorities", (s: Stage) => ({ cluster: NO_CA, env: { SSL_CERT_FILE: s.file('ca', s.ca.cert) } }), FILE_TOKEN]] : []),
  ['--insecure-skip-tls-verify', () => ({ cluster: { 'certificate-authority-data': authority().caBundle }, args: ['--insecure-skip-tls-verify'] }), FILE_TOKEN],
  ['insecure with an authority', () => ({ cluster: { 'insecure-skip-tls-verify': true } }), REFUSED],
  ['tls-server-name', () => ({ cluster: { 'tls-server-name': PROXIED_HOST } }), FILE_TOKEN],
  ['a wrong --tls-server-name', () => ({ args: ['--tls-server-name', 'wrong.invalid'] }), REFUSED],
  ['a wrong address as tls-server-name', () => ({ cluster: { 'tls-server-name': '127.0.0.9' } }), REFUSED],
  ['--server drops tls-server-name', (s) => ({ cluster: { 'tls-server-name': 'wrong.invalid' }, args: ['--server', s.server.url] }), FILE_TOKEN],
  ['proxy-url', (s) => ({ user: pemData(s, 'ops'), cluster: { ...BY_NAME, 'proxy-url': `http://u:p@${s.proxy.address}` } }), { client: 'ops', proxy: `CONNECT ${PROXIED_HOST} as u:p` }],
  ['a SOCKS proxy', (s) => ({ user: pemData(s, 'ops'), cluster: { ...BY_NAME, 'proxy-url': `socks5://${s.proxy.address}` } }), { client: 'ops', proxy: `SOCKS ${PROXIED_HOST}` }],
  ['HTTPS_PROXY', (s) => ({ cluster: BY_NAME, env: { HTTPS_PROXY: s.proxy.address, NO_PROXY: 'luster.invalid' } }), { ...FILE_TOKEN, proxy: `CONNECT ${PROXIED_HOST}` }],
  ['HTTPS_PROXY and loopback', (s) => ({ env: { HTTPS_PROXY: `http://${s.proxy.address}` } }), FILE_TOKEN],
  ['a plugin that reads stdin and prompts', (s) => ({ user: s.plugin('cat >/dev/null; echo "Visit the login page" >&2') }), { ...PLUGIN_TOKEN, prompted: true }],
  ['args and env of a plugin', (s) => ({ user: s.plugin('', { token: '$1-$REGION' }, { args: ['a b'], env: [{ name: 'REGION', value: 'eu' }] }) }), { ...bearer('a b-eu'), runs: 1 }],
  ['provideClusterInfo', (s) => ({ user: s.plugin('printenv KUBERNETES_EXEC_INFO >info', undefined, { provideClusterInfo: true }), cluster: { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }] } }),
    { ...PLUGIN_TOKEN, info: { spec: { interactive: false, cluster: { config: { audience: 'a' } } } } }],
  ['a v1beta1 plugin', (s) => ({ user: s.plugin('printenv KUBERNETES_EXEC_INFO >info', undefined, { apiVersion: 'client.authentication.k8s.io/v1beta1', interactiveMode: undefined }) }),
    { ...PLUGIN_TOKEN, info: { spec: { interactive: false } } }],
  ['a certificate from a plugin', (s) => { const { cert, key } = s.ca.issue({ name: 'ops' }); return { user: s.plugin('', { clientCertificateData: cert, clientKeyData: key }) }; }, { client: 'ops', runs: 1 }],
  ['a token beside a plugin', (s) => ({ user: { ...s.plugin(''), token: 'file-token' } }), FILE_TOKEN],
  ['a plugin that needs a terminal', (s) => ({ user: s.plugin('', undefined, { interactiveMode: 'Always' }) }), REFUSED],
  ['a plugin that fails', (s) => ({ user: s.plugin('exit 3') }), { ...REFUSED, runs: 1 }],
];

/** What one run was seen to do. Absent members did not happen. */
async function observe(stage: Stage, command: string[], env: Setup['env']) {
  const { code, stdout, stderr } = await spawnCommand(command, { env }).result;
  const take = (name: string) => {
    const file = join(stage.folder, name);
    const content = existsSync(file) ? readFileSync(file, 'utf8') : undefined;
    rmSync(file, { force: true });
    return content;
  };
  const received = [...stage.server.requests.splice(0), ...stage.plain.requests.splice(0)];
  const request = received.find(({ url }) => url.pathname.endsWith('/api'));
  const headers = Object.entries(request?.headers ?? {}).filter(([name]) => /^(authorization|impersonate)/.test(name));
  const seen = {
    ...Object.fromEntries(headers),
    refused: !request || undefined,
    path: request?.url.pathname,
    plain: request?.url.protocol === 'http:' || undefined,
    client: request?.client,
    proxy: stage.proxy.greetings.splice(0)[0],
    prompted: stderr.includes('Visit the login page') || undefined,
    runs: take('runs')?.length,
    info: JSON.parse(take('info') ?? 'null') ?? undefined,
  };
  return { code, output: stdout + stderr, seen };
}

test.concurrent.for(CASES)('%s', async ([, setUp, expected], context) => {
  const { expect } = context;
  const stage = await kubeconfigStage(context);
  const { args = [], env: extra, ...parts } = setUp(stage);
  const env = { KUBECONFIG: stage.config(parts), ...extra };

  // Unlike `get --raw`, this keeps a path in the server's address. It may fail later on, which is no matter.
  const kubectl = await observe(stage, [inject('binaries').kubectl, 'api-versions', ...args], env);
  const ours = await observe(stage, [...DOCTOR, 'webhooks', ...args], env);

  expect(ours.seen, ours.output + kubectl.output).toEqual(kubectl.seen);
  expect(ours.seen).toMatchObject(expected);
  expect(ours.code, ours.output).toBe('refused' in expected ? 2 : 0);
  expect(ours.output).not.toMatch(/-token|u:p|PRIVATE KEY|\n\s+at |Warning: (?!Setting the NODE_TLS)/);
});

test('a plugin may ask a question at a terminal', async (context) => {
  const stage = await kubeconfigStage(context);
  const user = stage.plugin('echo "Your code?" >&2; read -r CODE', { token: 'code-$CODE' });
  const run = spawnCommand([...DOCTOR, 'webhooks'], {
    env: { KUBECONFIG: stage.config({ user }) },
    terminalColumns: 80,
  });
  await run.printed('Your code?');
  run.child.stdin.write('1234\n');
  context.expect((await run.result).code).toBe(0);
  context.expect(stage.server.requests[0]?.headers.authorization).toEqual(['Bearer code-1234']);
});
