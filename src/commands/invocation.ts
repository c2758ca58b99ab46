import type { Cluster } from '../model/cluster.ts';
import { shellWord } from '../report/inert.ts';
import type { Invocation } from '../report/kubectl.ts';
import { type ConnectionValues, connectionFlags, DEFAULT_STUCK_AFTER, type DiagnosisValues } from './flags.ts';

/** The flags that printed commands repeat. A credential is never among them. */
export function invocationOf(flags: ConnectionValues & Partial<DiagnosisValues>, cluster: Cluster): Invocation {
  const canFix = cluster.origin === 'live';
  const { context, server } = cluster.source;
  // `source.server` is the same address without any password.
  const values: ConnectionValues = canFix
    ? { ...flags, context, server: flags.server && server }
    : { context: flags.context ?? context };
  const connection = Object.keys(connectionFlags).flatMap((name) => {
    const value = values[name as keyof ConnectionValues];
    if (value === undefined || name === 'request-timeout') return [];
    if (name === 'token') return ['--token "$TOKEN"'];
    if (typeof value === 'boolean') return [`--${name}=${value}`];
    return [value].flat().map((item) => `--${name} ${shellWord(item)}`);
  });
  const stuckAfter = flags['stuck-after'] ?? DEFAULT_STUCK_AFTER;
  const diagnosis = [
    flags.namespace && `-n ${shellWord(flags.namespace)}`,
    flags.probe && '--probe',
    flags['read-secrets'] && '--read-secrets',
    stuckAfter !== DEFAULT_STUCK_AFTER && `--stuck-after ${stuckAfter / 1000}s`,
  ];
  return { connection, diagnosis: diagnosis.filter((flag) => typeof flag === 'string'), canFix };
}
