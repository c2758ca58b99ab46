import { securityProfiles } from '../../../../src/engines/security-profiles/index.ts';
import { analyse, runCheck } from '../../../support/diagnose.ts';
import { profile } from '../../../support/security-profiles.ts';

export const IN_USE = 'in-use-by-active-pods';
export const LONG = 'gke-production-cluster-europe-west4-highmem-pool-1a2b3c4d-';

/** What each finalizer check finds when it runs alone. */
export async function findingsIn(objects, staging = {}) {
  const checks = securityProfiles.checks.filter(({ areas }) => areas.includes('finalizers'));
  return (await Promise.all(checks.map((check) => runCheck(check, objects, staging)))).flatMap(
    ({ findings }) => findings,
  );
}

export async function verdictsOf(object, others, staging = {}) {
  const verdicts = await analyse(
    (context) => securityProfiles.finalizers(context, object),
    [object, ...others],
    staging,
  );
  return Object.fromEntries(verdicts.map(({ name, verdict }) => [name, verdict]));
}

export const removed = (fix) => fix.changes.map(({ target, remove }) => [target.name, ...remove].join(' '));
export const stuck = (kind, nodes, options = {}) => profile(kind, 'audit', nodes, { deleted: 30, ...options });
