import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { at, listAt, parseJson, stringAt } from '../../../src/model/json.ts';
import type { KubeObject, Labels } from '../../../src/model/object.ts';
import type { Ref } from '../../../src/model/ref.ts';
import { eventually } from '../eventually.ts';

export type Target = KubeObject | Ref;

export type RequestOptions = {
  subresource?: string;
  /** Such as `{ dryRun: 'All' }`. */
  query?: Record<string, string>;
  /** Impersonates this user. */
  as?: { user: string; groups?: string[] };
  headers?: Record<string, string>;
};

/** `message` is the server's reason for a refusal, and empty otherwise. */
export type Response = { code: number; body: unknown; message: string };

function identify(target: Target): Ref {
  if (!('metadata' in target)) return target;
  const { apiVersion, kind, metadata } = target;
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

/** An administrator's client. It shares no code with the program's, so that it can judge it. */
export class Api {
  private readonly server: string;
  private readonly token: string;
  private readonly agent: Agent;
  private readonly resources = new Map<string, unknown>();

  constructor(server: string, ca: string, token: string) {
    this.server = server;
    this.token = token;
    this.agent = new Agent({ ca, keepAlive: true });
  }

  /** Any answer resolves. A PATCH is a JSON patch if its body is a list, and a merge patch otherwise. */
  async request(method: string, path: string, body?: unknown, options: RequestOptions = {}): Promise<Response> {
    const response = await this.open(method, path, body, options);
    const content = await text(response);
    const parsed = parseJson(content) ?? content;
    const code = response.statusCode ?? 0;
    return { code, body: parsed, message: code < 300 ? '' : (stringAt(parsed, 'message') ?? content) };
  }

  /** The URL path of an object, or of its collection if the name is empty. */
  async pathOf(target: Target): Promise<string> {
    const { apiVersion, kind, namespace, name } = identify(target);
    const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const key = `${root} ${kind}`;
    // A new CRD takes a moment to be listed.
    if (!this.resources.has(key)) this.resources.set(key, await eventually(() => this.discover(root, kind), 20));
    const resource = this.resources.get(key);
    const scope = at(resource, 'namespaced') && namespace ? ['namespaces', namespace] : [];
    return [root, ...scope, stringAt(resource, 'name'), name].filter(Boolean).join('/');
  }

  /** Also writes the object's `status`, if it has one that the server dropped. */
  async create<T extends KubeObject>(object: T, options: RequestOptions = {}): Promise<T> {
    const created = await this.send<T>('POST', { ...identify(object), name: '' }, object, options);
    const status = at(object, 'status');
    if (!status || options.query?.dryRun || object.kind === 'Node') return created;
    const reply = await this.request('PATCH', `${await this.pathOf(created)}/status`, { status });
    const hasNoSubresource = reply.code === 404;
    if (hasNoSubresource) return created;
    if (reply.code >= 300) throw new Error(`The status of ${object.metadata.name} was refused: ${reply.message}`);
    return reply.body as T;
  }

  /** Undefined if it does not exist. */
  async get<T extends KubeObject>(target: T | Ref): Promise<T | undefined> {
    const { code, body, message } = await this.request('GET', await this.pathOf(target));
    if (code === 404) return undefined;
    if (code >= 300) throw new Error(message);
    return body as T;
  }

  async list<T extends KubeObject = KubeObject>(
    apiVersion: string,
    kind: string,
    { namespace, labels = {}, fields = {} }: { namespace?: string; labels?: Labels; fields?: Labels } = {},
  ): Promise<T[]> {
    const selector = (terms: Labels) => Object.entries(terms).map((term) => term.join('='));
    const query = { labelSelector: selector(labels).join(), fieldSelector: selector(fields).join() };
    const list = await this.send<{ items: T[] }>('GET', { apiVersion, kind, namespace, name: '' }, undefined, {
      query,
    });
    return list.items.map((item) => ({ ...item, apiVersion, kind }));
  }

  patch<T extends KubeObject>(target: T | Ref, patch: unknown, options?: RequestOptions): Promise<T> {
    return this.send('PATCH', target, patch, options);
  }

  patchStatus<T extends KubeObject>(target: T | Ref, status: unknown, options?: RequestOptions): Promise<T> {
    return this.patch(target, { status }, { ...options, subresource: 'status' });
  }

  /** Asks for the deletion and does not wait for it. An object that is already gone is no error. */
  async remove(target: Target, options?: RequestOptions): Promise<void> {
    const { code, message } = await this.request('DELETE', await this.pathOf(target), undefined, options);
    if (code >= 300 && code !== 404) throw new Error(message);
  }

  /** Why a dry run is refused, or undefined if it is admitted. It creates the object, or applies `patch` to it. */
  async refusal(object: KubeObject, patch?: unknown): Promise<string | undefined> {
    const path = await this.pathOf(patch ? object : { ...identify(object), name: '' });
    const reply = await this.request(patch ? 'PATCH' : 'POST', path, patch ?? object, { query: { dryRun: 'All' } });
    return reply.message || undefined;
  }

  /** Every existing object as ADDED, then every change, until the server or `close` ends it. */
  async *watch<T>(path: string): AsyncGenerator<{ type: string; object: T }> {
    const input = await this.open('GET', path, undefined, { query: { watch: 'true', resourceVersion: '0' } });
    if (input.statusCode !== 200) throw new Error(await text(input));
    for await (const line of createInterface({ input })) yield JSON.parse(line);
  }

  close(): void {
    this.agent.destroy();
  }

  private async discover(root: string, kind: string): Promise<unknown> {
    const resource = listAt((await this.request('GET', root)).body, 'resources').find(
      (item) => stringAt(item, 'kind') === kind && !stringAt(item, 'name')?.includes('/'),
    );
    if (!resource) throw new Error(`${root} does not serve ${kind}`);
    return resource;
  }

  private async send<T>(method: string, target: Target, body: unknown, options?: RequestOptions): Promise<T> {
    const path = await this.pathOf(target);
    const reply = await this.request(method, path, body, options);
    if (reply.code >= 300) throw new Error(`${method} ${path} got ${reply.code}: ${reply.message}`);
    return reply.body as T;
  }

  private open(method: string, path: string, body: unknown, options: RequestOptions): Promise<IncomingMessage> {
    const { subresource, query = {}, as } = options;
    const url = new URL(subresource ? `${path}/${subresource}` : path, this.server);
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const payload = body === undefined ? '' : JSON.stringify(body);
    const patchType = Array.isArray(body) ? 'json-patch+json' : 'merge-patch+json';
    const headers = {
      authorization: `Bearer ${this.token}`,
      'user-agent': 'test-harness',
      'content-type': `application/${method === 'PATCH' ? patchType : 'json'}`,
      'content-length': Buffer.byteLength(payload),
      ...(as && { 'impersonate-user': as.user, 'impersonate-group': as.groups ?? [] }),
      ...options.headers,
    };
    return new Promise((resolve, reject) => {
      request(url, { method, headers, agent: this.agent }, resolve).on('error', reject).end(payload);
    });
  }
}
