import { runtimeEnforcer } from '../../../../src/engines/runtime-enforcer/index.ts';
import { analyse, runCheck } from '../../../support/diagnose.ts';
import { boundPod, enforcerOn, workloadPolicy } from '../../../support/runtime-enforcer.ts';

const NODES = ['node-a', 'node-b'];
export const healthy = enforcerOn(NODES);
export const cart = (status, options = {}) => [workloadPolicy('cart', status, options), boundPod('cart', 'node-a')];
export const replacing = (objects, ...others) => [
  ...objects.filter(
    (object) => !others.some((other) => other.kind === object.kind && other.metadata.name === object.metadata.name),
  ),
  ...others,
];

/** The rows, and what each of the engine's checks finds when it runs alone. */
export async function examine(objects, staging = {}) {
  const diagnoses = await Promise.all(runtimeEnforcer.checks.map((check) => runCheck(check, objects, staging)));
  const findings = diagnoses.flatMap((diagnosis) => diagnosis.findings);
  const rows = await analyse(runtimeEnforcer.policies, objects, staging);
  return {
    findings,
    alarms: findings.map(({ severity, check }) => `${severity} ${check}`),
    effects: rows.map(({ effective }) => effective),
  };
}
