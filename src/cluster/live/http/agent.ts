import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { UserError } from '../../../model/errors.ts';
import type { Credential } from '../kubeconfig/credentials.ts';
import type { Target } from '../kubeconfig/target.ts';

export type AgentOptions = RequestOptions & { agent: Agent };

/** TLS and proxy settings, with a pool of connections that are dropped after `idleMilliseconds`. */
export async function agentOptions(
  target: Target,
  { certificate, key }: Credential,
  idleMilliseconds: number,
): Promise<AgentOptions> {
  if (certificate) checkKeyPair(certificate, key);
  const config = new KubeConfig();
  config.loadFromOptions({
    currentContext: 'target',
    contexts: [{ name: 'target', cluster: 'target', user: 'target' }],
    users: [{ name: 'target', certData: base64(certificate), keyData: base64(key) }],
    clusters: [
      {
        name: 'target',
        server: target.address,
        caData: base64(target.authority),
        // The library takes this as leave to use plain HTTP.
        skipTLSVerify: target.insecure || target.url.protocol === 'http:',
        tlsServerName: target.serverName,
        proxyUrl: target.proxy?.href,
      },
    ],
  });
  // Left unset, NODE_TLS_REJECT_UNAUTHORIZED could turn verification off.
  const options: RequestOptions = { rejectUnauthorized: true, timeout: idleMilliseconds };
  await config.applyToHTTPSOptions(options);
  const agent = options.agent as Agent & { options?: object };
  Object.assign(agent, { keepAlive: true });
  Object.assign(agent.options ?? {}, { keepAlive: true });
  return { ...options, agent };
}

function checkKeyPair(cert: string, key: string | undefined): void {
  try {
    createSecureContext({ cert, key });
  } catch {
    throw new UserError(
      'The client certificate and key are damaged, or do not belong together.',
      'Get a new kubeconfig, or correct client-certificate and client-key.',
    );
  }
}

function base64(pem: string | undefined): string | undefined {
  return pem && Buffer.from(pem).toString('base64');
}
