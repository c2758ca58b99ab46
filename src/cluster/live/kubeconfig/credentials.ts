import { unescape as percentDecoded } from 'node:querystring';
import { UserError } from '../../../model/errors.ts';
import { isRecord, stringAt } from '../../../model/json.ts';
import type { ConnectionFlags } from '../flags.ts';
import { EDIT_KUBECONFIG, fileOf, pemOf, textOf } from './entry.ts';
import { type Entry, readNamedFile } from './files.ts';
import type { Target } from './target.ts';

export type Credential = { authorization?: string; certificate?: string; key?: string; expiresAt?: number };

/** Each call reads the token file, or runs the plugin, again. */
export type CredentialSource = () => Promise<Credential>;

export function credentialSource(target: Target, flags: ConnectionFlags, onPrompt?: () => void): CredentialSource {
  const { url, user } = target;
  const inUrl = url.username ? basic(percentDecoded(url.username), percentDecoded(url.password)) : undefined;
  // Like kubectl, keep the kubeconfig's credentials off a connection without TLS.
  if (url.protocol !== 'https:') return async () => ({ authorization: inUrl });

  return async () => {
    const certificate = pemOf(user, 'client-certificate', flags['client-certificate']);
    const key = certificate && pemOf(user, 'client-key', flags['client-key']);
    if (certificate && !key) {
      throw new UserError('A client certificate is set without its key.', 'Set client-key, or pass --client-key.');
    }
    const authorization = inUrl ?? authorizationOf(user, flags);
    if (authorization || certificate || !isRecord(user.fields.exec)) return { authorization, certificate, key };
    const { runExecPlugin } = await import('./exec-plugin.ts');
    const { token, ...rest } = await runExecPlugin({ ...user, fields: user.fields.exec }, target, onPrompt);
    return { authorization: token && bearer(token), ...rest };
  };
}

function authorizationOf(user: Entry, flags: ConnectionFlags): string | undefined {
  if (flags.token) return bearer(flags.token);
  const tokenFile = fileOf(user, 'tokenFile');
  const token = textOf(user, 'token');
  try {
    if (tokenFile) return bearer(readNamedFile('tokenFile', tokenFile).toString());
  } catch (error) {
    if (!token) throw error;
  }
  if (token) return bearer(token);
  const username = textOf(user, 'username');
  return username ? basic(username, textOf(user, 'password') ?? '') : providerAuthorization(user);
}

// An OIDC token is used and never refreshed: a refresh may spend the refresh token that kubectl has saved.
function providerAuthorization({ fields }: Entry): string | undefined {
  const provider = stringAt(fields, 'auth-provider', 'name');
  if (!provider) return undefined;
  if (provider !== 'oidc') {
    throw new UserError(
      `The kubeconfig uses the auth-provider "${provider}", which kubectl no longer has.`,
      "Replace it with your provider's exec plugin.",
    );
  }
  const token = stringAt(fields, 'auth-provider', 'config', 'id-token');
  if (token) return bearer(token);
  throw new UserError('The kubeconfig has no OIDC id-token yet.', 'Run `kubectl version` to get one, then try again.');
}

function bearer(token: string): string {
  if (/^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw new UserError('The token is empty, or holds a line break or other stray character.', EDIT_KUBECONFIG);
}

function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}
