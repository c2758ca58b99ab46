import { UserError } from '../../model/errors.ts';
import { stringAt } from '../../model/json.ts';
import { clipped } from '../../model/wording.ts';
import type { Fault } from './http/fault.ts';
import type { Target } from './kubeconfig/target.ts';

const NETWORK_ERRORS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was reset',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'the name could not be looked up',
  EHOSTUNREACH: 'no route to the host',
  ENETUNREACH: 'the network is unreachable',
};

const LOG_IN = 'Log in again or get a new kubeconfig; `kubectl auth whoami` tests it.';

/** Why nothing can be read from this server, and what to do about it. */
export function unusable(target: Target, fault: Fault): UserError {
  const server = target.context ? `${target.address} (context ${target.context})` : target.address;
  const message = clipped(fault.message).replace(/\.$/, '');
  switch (fault.problem) {
    case 'no credentials':
      return new UserError(fault.message, LOG_IN);
    case 'credentials refused':
      return new UserError(`${server} refused your credentials (401 Unauthorized).`, loginAdvice(target));
    case 'forbidden':
      return new UserError(
        `${server} refused access: ${message}.`,
        /cannot impersonate/.test(message) ? 'Leave out --as, or use an account that may impersonate.' : LOG_IN,
      );
    case 'connection failed':
      return connectionError(target, server, String(fault.code), message);
    case 'timed out':
      return new UserError(
        `Cannot reach ${server}${viaProxy(target)}: ${message}.`,
        'Check your network or VPN. If the server is only slow, raise --request-timeout.',
      );
    case 'unexpected answer':
    case 'not found':
    case 'request refused':
      return new UserError(
        `${server} does not answer as a Kubernetes API server: ${message}.`,
        'Check the address, its scheme, and any proxy in front of it.',
      );
    default:
      return new UserError(
        `${server} cannot list its APIs (${fault.problem}): ${message}.`,
        'Try again in a moment; `kubectl get --raw /readyz` shows its health.',
      );
  }
}

function loginAdvice({ url, user }: Target): string {
  if (url.protocol === 'http:') return 'Credentials are sent only over TLS: use an https:// address.';
  const isOidc = stringAt(user.fields, 'auth-provider', 'name') === 'oidc';
  return isOidc ? 'Run `kubectl version` to refresh the OIDC token, then try again.' : LOG_IN;
}

function connectionError(target: Target, server: string, code: string, message: string): UserError {
  const untrusted = (why: string, nextStep: string): UserError =>
    new UserError(`Cannot trust the certificate of ${server}: ${why}.`, nextStep);
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    const name = target.serverName ?? target.url.hostname;
    return untrusted(`it is not for ${name}`, 'Use a name that it lists, in the address or with --tls-server-name.');
  }
  if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID') {
    const why = code === 'CERT_HAS_EXPIRED' ? 'it has expired' : 'it is not valid yet';
    return untrusted(why, "Check this machine's clock, or renew the API server's certificate.");
  }
  if (/alert (certificate|bad cert|unknown ca)/i.test(message)) {
    return new UserError(`${server} wants a client certificate that it trusts.`, LOG_IN);
  }
  if (/CERT|SIGNATURE|INVALID_CA/.test(code)) {
    return untrusted('its authority is unknown', 'Get a new kubeconfig, or pass --certificate-authority.');
  }
  if (code === 'EPROTO' || code.startsWith('ERR_SSL')) {
    return new UserError(`The TLS handshake with ${server} failed.`, 'Check that this port serves HTTPS.');
  }
  const why = NETWORK_ERRORS[code] ?? message.replace(/^Bad response:/, 'the proxy answered');
  return new UserError(
    `Cannot reach ${server}${viaProxy(target)}: ${why}.`,
    'Check that this is the cluster you mean, that it is up, and your network or VPN.',
  );
}

function viaProxy({ proxy }: Target): string {
  return proxy ? ` through the proxy ${proxy.host}` : '';
}
