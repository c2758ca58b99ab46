import { expect, test } from 'vitest';
import { policyRows } from '../../../../src/engines/kubewarden/status.ts';
import { SERVICE, VALIDATING_WEBHOOKS } from '../../../../src/model/kinds.ts';
import { authority } from '../../../support/certificates.ts';
import { analyse, runAll } from '../../../support/diagnose.ts';
import { active, generated, install, pending, policy, serverPod } from '../../../support/kubewarden.ts';
import { minutesAgo, rule, serviceClient } from '../../../support/objects.ts';

const crashing = serverPod('server-2', { state: 'crashing' });
const up = install();
const down = install([crashing]);
const trusting = (caBundle) => {
  const clientConfig = serviceClient('kubewarden', 'policy-server-default', caBundle);
  return [...up, policy('a'), generated('clusterwide-a', { clientConfig }, { creationTimestamp: minutesAgo(60) })];
};

test.each([
  ['active', 'enforced', /1 ready endpoint/, [...up, ...active('a')]],
  ['active', 'audit-only', /fails closed/, [...up, ...active('a', { spec: { mode: 'monitor' } })]],
  ['active', 'unused', /no existing kind/, [...up, ...active('a', {}, { rules: [rule('CREATE', 'pod')] })]],
  ['active', 'not-enforced', /crash-looping.*all refused/, [...down, ...active('a')]],
  ['active', 'not-enforced', /pass unchecked/, [...down, ...active('a', {}, { failurePolicy: 'Ignore' })]],
  ['active', 'enforced', /1 ready endpoint/, trusting(authority().caBundle)],
  ['active', 'not-enforced', /placeholder.*all refused/, trusting('Cg==')],
  ['active', 'unknown', /no caBundle/, trusting(undefined)],
  ['active', 'not-enforced', /configuration is missing/, [...up, policy('a')]],
  ['pending', 'not-enforced', /server-2 is crash-looping/, [...install([serverPod('1'), crashing]), pending('a')]],
  ['pending', 'not-enforced', /roll out/, [...up, pending('a', 0)]],
  [
    'scheduled',
    'not-enforced',
    /other does not exist/,
    [...up, policy('a', { spec: { policyServer: 'other' }, status: { policyStatus: 'scheduled' } })],
  ],
  [
    'unscheduled',
    'not-enforced',
    /names no PolicyServer/,
    [...up, policy('a', { spec: { policyServer: '' }, status: { policyStatus: 'unscheduled' } })],
  ],
])('reported %s, it is %s: %s', async (reported, effective, reason, objects) => {
  expect(await analyse(policyRows, objects)).toMatchObject([
    { reported, effective, reason: expect.stringMatching(reason) },
  ]);
});

test.each([SERVICE, VALIDATING_WEBHOOKS])('it is unknown without $kind', async (kind) => {
  const rows = await analyse(policyRows, [...up, ...active('a')], { forbidden: [kind] });
  expect(rows).toMatchObject([{ effective: 'unknown' }]);
});

test.each([
  ['webhook-certificate', trusting('Cg==')],
  ['webhook-backend-missing', [...down, ...active('a')]],
])('the policy and its server are victims of %s', async (check, objects) => {
  const { alarms } = await runAll(objects);
  expect(alarms).toMatchObject([{ check }]);
  expect(alarms[0].affected.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(['ClusterAdmissionPolicy', 'PolicyServer']),
  );
});
