// A hang costs a deadline, so these tests count the requests that were left to hang.
import { type TestContext, test } from 'vitest';
import { defineKind, POD, SECRET } from '../../../../src/model/kinds.ts';
import {
  connectTo,
  discoveryOf,
  FakeApiServer,
  HANDLED,
  type Handler,
  page,
} from '../../../support/fake-api-server.ts';

const KINDS = Array.from({ length: 30 }, (_, index) => `Kind${index}`);
const GROUPS = Array.from({ length: 12 }, (_, index) => `group${index}.example.com`);
const hang =
  (path: string): Handler =>
  ({ url }) =>
    url.pathname.includes(path) ? HANDLED : undefined;

async function observe({ onTestFinished }: TestContext, handler: Handler, timeout = '2s') {
  const apis = discoveryOf(Object.fromEntries(GROUPS.map((group) => [group, KINDS])));
  const server = await new FakeApiServer((request, response) =>
    request.url.pathname === '/apis' ? apis : handler(request, response),
  ).start();
  const connection = await connectTo(server.url, { 'request-timeout': timeout });
  onTestFinished(() => {
    connection.close();
    server.close();
  });
  return { server, connection, cluster: await connection.observe() };
}

test.concurrent('a hung kind is waited for once, whatever is asked of it next', async (t) => {
  const { server, cluster, connection } = await observe(t, hang('/pods'));
  const reads = [
    await cluster.list(POD, { namespace: 'a' }),
    await cluster.list(POD, { labels: { matchLabels: { app: 'b' } } }),
    await cluster.scan(POD, { metadataOnly: true }, () => {}),
    await cluster.get(POD, 'c', 'c'),
    await cluster.sample(POD, 1),
  ];
  for (const read of reads) t.expect(read).toMatchObject({ reason: 'pods: timed out', message: 'no answer in 2s' });
  t.expect(server.requestsFor('/pods')).toHaveLength(1);
  t.expect(await cluster.list(SECRET)).toEqual({ known: true, value: [] });

  await (await connection.observe()).list(POD);
  t.expect(server.requestsFor('/pods'), 'a new view tries again').toHaveLength(2);
});

test.concurrent('a dead group is given up after three kinds in turn', async (t) => {
  const { server, cluster } = await observe(t, hang(GROUPS[0]));
  for (const kind of KINDS) {
    const reason = `${kind.toLowerCase()}s.${GROUPS[0]}: timed out`;
    t.expect(await cluster.list(defineKind(GROUPS[0], kind))).toMatchObject({ known: false, reason });
  }
  t.expect(server.requestsFor(GROUPS[0])).toHaveLength(3);
  t.expect(await cluster.list(defineKind(GROUPS[1], KINDS[0]))).toMatchObject({ known: true });
});

test.concurrent('a few hung kinds do not take their group with them', async (t) => {
  const { cluster } = await observe(t, ({ url }) => (/kind[0-4]s/.test(url.pathname) ? HANDLED : undefined));
  const reads = await Promise.all(KINDS.map((kind) => cluster.list(defineKind(GROUPS[0], kind))));
  t.expect(reads.map(({ known }) => known)).toEqual(KINDS.map((_, index) => index > 4));
});

test.concurrent('hung requests do not keep a healthy one waiting', async (t) => {
  const { cluster } = await observe(t, hang('example.com'), '10s');
  const hung = GROUPS.map((group) => cluster.list(defineKind(group, KINDS[0])));
  t.expect(await Promise.race([...hung, cluster.list(POD)])).toEqual({ known: true, value: [] });
});

test.concurrent('a server that falls silent is not asked about every group', async (t) => {
  let isSilent = false;
  const { server, cluster } = await observe(t, () => (isSilent ? HANDLED : undefined));
  isSilent = true;
  for (const group of GROUPS) t.expect(await cluster.list(defineKind(group, KINDS[0]))).toMatchObject({ known: false });
  t.expect(server.requestsFor('example.com')).toHaveLength(1);
});

test.concurrent('a list that keeps delivering outlasts the deadline, and a hang of its own kind', async (t) => {
  let isLast = false;
  const { cluster } = await observe(t, async ({ url }) => {
    if (url.pathname.includes('/namespaces/')) return HANDLED;
    if (!url.pathname.endsWith('/pods')) return undefined;
    const index = Number(url.searchParams.get('continue'));
    const body = page([`pod-${index}`], isLast ? undefined : String(index + 1));
    await new Promise((resolve) => setTimeout(resolve, 100));
    return body;
  });
  const scan = cluster.scan(POD, {}, () => {});
  t.expect(await cluster.list(POD, { namespace: 'a' })).toMatchObject({ reason: 'pods: timed out' });
  isLast = true;
  t.expect(await scan).toMatchObject({ known: true });
});

test.concurrent('an answer that only trickles is given up', async (t) => {
  const { cluster } = await observe(t, ({ url }, response) => {
    if (!url.pathname.endsWith('/pods')) return undefined;
    const timer = setInterval(() => response.write(' '), 50);
    response.on('close', () => clearInterval(timer));
    return HANDLED;
  });
  t.expect(await cluster.list(POD)).toMatchObject({ reason: 'pods: timed out', message: 'no full answer in 4s' });
});

test.concurrent('a connection that breaks in the middle of a body is tried again', async (t) => {
  let attempts = 0;
  const { cluster } = await observe(t, ({ url }, response) => {
    if (!url.pathname.endsWith('/pods') || attempts++ > 0) return undefined;
    response.write('{"items":[', () => response.destroy());
    return HANDLED;
  });
  t.expect(await cluster.list(POD)).toEqual({ known: true, value: [] });
  t.expect(attempts).toBe(2);
});

test.concurrent('a write with no reply is lost, and was sent once', async (t) => {
  const { server, connection } = await observe(t, hang('/pods'));
  const target = { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'cart' };
  t.expect(await connection.write({ verb: 'delete', target })).toMatchObject({ outcome: 'lost' });
  t.expect(server.requestsFor('/pods')).toHaveLength(1);
});

test.concurrent('closing ends what is in flight', async (t) => {
  const { cluster, connection } = await observe(t, hang('/pods'), '1h');
  const read = cluster.list(POD);
  connection.close();
  t.expect(await read).toMatchObject({ known: false });
});

test.concurrent('a group that has hung gets less time, even after a good answer', async (t) => {
  const { cluster } = await observe(t, ({ url }) => (/kind[02]s/.test(url.pathname) ? HANDLED : undefined));
  const list = (kind: string) => cluster.list(defineKind(GROUPS[0], kind));
  t.expect(await list('Kind0')).toMatchObject({ message: 'no answer in 2s' });
  t.expect(await list('Kind1')).toMatchObject({ known: true });
  t.expect(await list('Kind2')).toMatchObject({ message: 'no answer in 0.8s' });
});
