import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer as createHttpsServer, type Server } from 'node:https';
import { type AddressInfo, createServer } from 'node:net';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { messageOf } from '../../src/model/errors.ts';
import type { KubeObject } from '../../src/model/object.ts';
import { type Authority, authority, type CertificateOptions, type KeyPair } from './certificates.ts';

/** An AdmissionReview's request, with the URL path that it was sent to. */
export type Call = {
  path: string;
  uid: string;
  operation: string;
  resource: { group: string; version: string; resource: string };
  subResource?: string;
  namespace?: string;
  name?: string;
  userInfo: { username: string; groups: string[] };
  object: KubeObject | null;
  oldObject: KubeObject | null;
  dryRun: boolean;
};

/** Nothing admits the request as it is. */
export type Verdict = { deny?: string; patch?: unknown[]; warnings?: string[] } | undefined;
export type Review = (call: Call) => Verdict | Promise<Verdict>;

export type WebhookServerOptions = {
  review?: Review;
  /** `{ days: -1 }` has expired, and `{ hosts: ['other'] }` is wrongly named. */
  certificate?: CertificateOptions;
  ca?: Authority;
};

export class WebhookServer {
  readonly calls: Call[] = [];
  readonly ca: Authority;
  review: Review;
  /** What it serves now, as a TLS Secret would hold it. */
  certificate: KeyPair;
  private readonly host: string;
  private readonly https: Server;
  private readonly listener = createServer((socket) => this.accept(socket));
  private readonly sockets = new Set<Duplex>();
  private isFirewalled = false;

  constructor(host: string, { review = () => undefined, certificate, ca = authority() }: WebhookServerOptions) {
    this.host = host;
    this.review = review;
    this.ca = ca;
    this.certificate = ca.issue({ hosts: [host], ...certificate });
    this.https = createHttpsServer(this.certificate, (request, response) => {
      this.answer(request, response).catch((error) => response.writeHead(500).end(messageOf(error)));
    });
  }

  /** Serves a new certificate from the same CA. */
  reissue(options: CertificateOptions = {}): void {
    this.certificate = this.ca.issue({ hosts: [this.host], ...options });
    this.https.setSecureContext(this.certificate);
    this.hangUp();
  }

  /** While it is up, connections get no answer and the caller times out. */
  firewall(isUp: boolean): void {
    this.isFirewalled = isUp;
    this.hangUp();
  }

  accept(socket: Duplex): void {
    this.sockets.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => this.sockets.delete(socket));
    if (!this.isFirewalled) this.https.emit('connection', socket);
  }

  /** Opens a loopback port, and returns its URL. */
  async listen(): Promise<string> {
    await once(this.listener.listen(0, '127.0.0.1'), 'listening');
    return `https://127.0.0.1:${(this.listener.address() as AddressInfo).port}`;
  }

  close(): void {
    this.listener.close();
    this.hangUp();
  }

  private hangUp(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private async answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    // The API server looks a Service up only when it dials, so a kept connection would outlive the Service.
    if (!this.listener.listening) outgoing.setHeader('connection', 'close');
    if (incoming.method !== 'POST') return void outgoing.writeHead(404).end();
    const { request, ...envelope } = (await json(incoming)) as { request: Call };
    const call = { ...request, path: incoming.url?.replace(/\?.*/, '') ?? '/' };
    this.calls.push(call);
    const { deny, patch, warnings } = (await this.review(call)) ?? {};
    const response = {
      uid: call.uid,
      allowed: deny === undefined,
      warnings,
      ...(deny !== undefined && { status: { message: deny } }),
      ...(patch && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') }),
    };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...envelope, response }));
  }
}
