import { describe, expect, test } from 'vitest';
import { autogenMisplaced } from '../../../../src/engines/kyverno/checks/autogen-misplaced.ts';
import { configInvalid } from '../../../../src/engines/kyverno/checks/config-invalid.ts';
import { controllerDown } from '../../../../src/engines/kyverno/checks/controller-down.ts';
import { exceptionIneffective } from '../../../../src/engines/kyverno/checks/exception-ineffective.ts';
import { kindUnknown } from '../../../../src/engines/kyverno/checks/kind-unknown.ts';
import { permissionMissing } from '../../../../src/engines/kyverno/checks/permission-missing.ts';
import { policyNotReady } from '../../../../src/engines/kyverno/checks/policy-not-ready.ts';
import { updateRequests } from '../../../../src/engines/kyverno/checks/update-requests.ts';
import { webhookMissing } from '../../../../src/engines/kyverno/checks/webhook-missing.ts';
import { UPDATE_REQUEST } from '../../../../src/engines/kyverno/kinds.ts';
import { CONFIG_MAP, DEPLOYMENT, VALIDATING_WEBHOOKS } from '../../../../src/model/kinds.ts';
import { runAll, runCheck } from '../../../support/diagnose.ts';
import * as kyverno from '../../../support/kyverno.ts';
import * as build from '../../../support/objects.ts';
import { withFix } from '../../../support/what-if.ts';

const { allowing, celPolicy, controller, exception, HOME, hook, hooks, install, matching, policy, validateRule } =
  kyverno;

const findings = async (check, objects, staging = {}) => (await runCheck(check, objects, staging)).findings;
const notes = ({ evidence }) => evidence.map(({ note }) => note).join('\n');
const on = (kinds, options = {}) => policy('labels', [validateRule('team', matching(kinds), {})], options);
const guard = on('Pod');
const generate = {
  apiVersion: 'v1',
  kind: 'Secret',
  name: 'pull',
  namespace: '{{request.object.metadata.name}}',
  synchronize: true,
};
const generator = policy('sync', [{ name: 'copy', match: matching('Namespace'), generate }]);
const ownAlarms = async (objects) =>
  (await runAll(objects, allowing())).alarms.filter(({ check }) => check.startsWith('kyverno'));

async function expectCured(check, objects) {
  const [finding] = await findings(check, objects);
  const after = withFix(objects, finding.fixes[0]);
  expect(await findings(check, after)).toEqual([]);
  return after;
}

test('a working install with every type of rule has no alarm', async () => {
  const cel = celPolicy('ValidatingPolicy', 'cel', [build.rule('CREATE', 'pods')]);
  expect(await ownAlarms([...install(), guard, generator, cel])).toEqual([]);
});

test.each([
  [controllerDown, VALIDATING_WEBHOOKS],
  [webhookMissing, VALIDATING_WEBHOOKS],
  [configInvalid, CONFIG_MAP],
  [permissionMissing, DEPLOYMENT],
  [exceptionIneffective, DEPLOYMENT],
  [updateRequests, UPDATE_REQUEST],
])('$name concludes nothing from a forbidden read', async (check, kind) => {
  const objects = [...install(), guard, generator, exception('shop', 'labels', ['team'])];
  expect(await runCheck(check, objects, { forbidden: [kind] })).toMatchObject({
    findings: [],
    skipped: [{ required: true }],
  });
});

describe('kyverno-controller-down', () => {
  test('a clean scale to zero is one critical finding, with a fix', async () => {
    const objects = [...install({ admission: controller('admission', { replicas: 0 }), webhooks: [] }), guard];
    expect(await ownAlarms(objects)).toMatchObject([
      { check: controllerDown.name, severity: 'critical', affected: [{ name: 'labels' }] },
    ]);
    await expectCured(controllerDown, objects);
  });

  test('behind a dead backend, the policies are its victims', async () => {
    const { alarms } = await runAll([...install({ state: 'oom-killed' }), guard]);
    expect(alarms).toMatchObject([{ check: 'webhook-backend-missing' }]);
    expect(alarms[0].affected.map(({ name }) => name)).toContain('labels');
  });

  test('the background controller matters only to rules that need it', async () => {
    const setting = install({ background: null });
    expect(await findings(controllerDown, [...setting, guard])).toEqual([]);
    expect(await findings(controllerDown, [...setting, generator])).toMatchObject([
      { summary: expect.stringContaining('not installed') },
    ]);
  });
});

describe('kyverno-webhook-missing', () => {
  const podsOnly = hooks({ validating: [hook('/validate/fail', { rules: [build.rule('CREATE', 'pods')] })] });
  const conditions = { webhookConfiguration: { matchConditions: [{ name: 'a', expression: 'true' }] } };

  test.each([
    ['a covered kind', guard],
    ['a policy for reports', on('Service', { spec: { admission: false } })],
    ['a generated admission policy', on('Service', { status: { validatingadmissionpolicy: { generated: true } } })],
    ['a new policy', build.merged(on('Service'), { metadata: { creationTimestamp: build.minutesAgo(0) } })],
    [
      'a mutate rule, in the other configuration',
      policy('m', [kyverno.mutateRule('m', kyverno.HARDEN, { match: matching('Service') })]),
    ],
  ])('healthy: %s', async (_, subject) => {
    expect(await findings(webhookMissing, [...install({ webhooks: podsOnly }), subject])).toEqual([]);
  });

  test.each([
    ['another kind', on('Service'), 'services'],
    [
      'a listed operation',
      policy('labels', [validateRule('team', matching('Pod', { operations: ['CREATE', 'DELETE'] }))]),
      'DELETE pods',
    ],
    ['the other failure policy', on('Pod', { spec: { failurePolicy: 'Ignore' } }), 'pods'],
    ['a webhook of its own', on('Pod', { spec: conditions }), 'pods'],
    ['a CEL policy', celPolicy('ValidatingPolicy', 'labels', [build.rule('CREATE', 'pods')]), 'pods'],
  ])('missing: %s', async (_, subject, what) => {
    expect(await findings(webhookMissing, [...install({ webhooks: podsOnly }), subject])).toMatchObject([
      { severity: 'warning', summary: `No webhook sends ${what} to labels` },
    ]);
  });

  test('with none at all it is critical, and names a stale heartbeat', async () => {
    const annotations = { 'kyverno.io/last-request-time': build.minutesAgo(10) };
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace: HOME, name: 'kyverno-health', annotations },
    };
    const [finding, ...others] = await ownAlarms([
      ...install({ webhooks: [] }),
      on('Pod', { status: kyverno.NOT_READY }),
      lease,
    ]);
    expect([finding.check, finding.severity, others]).toEqual([webhookMissing.name, 'critical', []]);
    expect(notes(finding)).toContain('kyverno-health is 10m old');
  });
});

describe('kyverno-policy-not-ready', () => {
  const unready = on('Pod', { status: kyverno.NOT_READY });

  test('from 1.12 the policy is not applied', async () => {
    expect(await findings(policyNotReady, [...install(), guard])).toEqual([]);
    expect(await findings(policyNotReady, [...install(), unready])).toMatchObject([{ severity: 'critical' }]);
  });

  test('with webhook management off, an older version applies it all the same', async () => {
    const admission = controller('admission', { version: '1.10.7', args: ['--autoUpdateWebhooks=false'] });
    const [finding] = await findings(policyNotReady, [...install({ admission }), unready]);
    expect(finding).toMatchObject({ severity: 'warning', summary: 'labels is not Ready, yet applied' });
    expect(notes(finding)).toContain('--autoUpdateWebhooks=false');
  });
});

describe('kyverno-kind-unknown', () => {
  test.each([
    ['pod', 'Pod'],
    ['pods', 'Pod'],
    ['Pods/status', 'Pod/status'],
    ['apps/Deployment', 'apps/v1/Deployment'],
    ['*/v1/Pod', 'v1/Pod'],
    ['Deploymnet', 'Deployment'],
    ['PodExecOptions', 'Pod/exec'],
    ['networking.k8s.io/v1beta1/Ingress', 'networking.k8s.io/v1/Ingress'],
  ])('%s is corrected to %s', async (text, meant) => {
    const [after] = await expectCured(kindUnknown, [on(text)]);
    expect(after.spec.rules[0].match).toEqual(matching(meant));
  });

  test('a CEL policy takes plurals', async () => {
    const [after] = await expectCured(kindUnknown, [
      celPolicy('ValidatingPolicy', 'cel', [build.rule('CREATE', 'Pod')]),
    ]);
    expect(after.spec.matchConstraints.resourceRules[0].resources).toEqual(['pods']);
  });

  test('an API that is not installed is a warning alone, and a hint beside one that is', async () => {
    expect(await findings(kindUnknown, [on('serving.example.com/v1/Service')])).toMatchObject([
      { severity: 'warning', fixes: [{ safety: 'manual' }] },
    ]);
    expect(await findings(kindUnknown, [on(['Widget', 'Pod'])])).toMatchObject([{ severity: 'info' }]);
  });

  test('in plain files only a malformed kind is known to be wrong', async () => {
    expect(await findings(kindUnknown, [on(['Widget', 'Deploymnet'])], { complete: false })).toEqual([]);
    expect(await findings(kindUnknown, [on('pods')], { complete: false })).toHaveLength(1);
  });
});

describe('kyverno-autogen-misplaced', () => {
  const copied = (metadata) => {
    const copy = {
      name: 'autogen-team',
      match: matching('Deployment'),
      validate: { pattern: { spec: { template: { metadata } } } },
    };
    return [on('Pod', { status: { autogen: { rules: [copy] } } })];
  };

  test('a test of the namespace, moved into the template', async () => {
    expect(await findings(autogenMisplaced, copied({ labels: { team: '?*' }, '=(namespace)': 'a' }))).toEqual([]);
    expect(await findings(autogenMisplaced, copied({ namespace: '!default' }))).toMatchObject([
      { severity: 'critical' },
    ]);
    await expectCured(autogenMisplaced, copied({ namespace: '!default' }));
  });
});

describe('kyverno-permission-missing', () => {
  const matchLabels = { 'rbac.kyverno.io/aggregate-to-background-controller': 'true' };
  const parent = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'pol:background', labels: kyverno.componentLabels('background') },
    aggregationRule: { clusterRoleSelectors: [{ matchLabels }] },
  };

  test('the fix grants only the missing verbs, under the live labels', async () => {
    const [finding] = await findings(
      permissionMissing,
      [...install(), parent, generator],
      allowing(({ verb }) => verb === 'get'),
    );
    expect(finding).toMatchObject({ severity: 'warning', confidence: 'likely', subject: { name: 'sync' } });
    expect(finding.fixes[0].changes[0].object).toMatchObject({
      metadata: { labels: matchLabels },
      rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['create', 'update', 'delete'] }],
    });
  });

  test('a right in the one namespace that the rule names is enough', async () => {
    const subject = policy('sync', [
      { name: 'copy', match: matching('Namespace'), generate: { ...generate, namespace: 'shop' } },
    ]);
    expect(
      await findings(
        permissionMissing,
        [...install(), subject],
        allowing(({ namespace }) => namespace === 'shop'),
      ),
    ).toEqual([]);
  });

  test('a kind that reports cannot list is a hint', async () => {
    const objects = [...install(), controller('reports'), on('Secret')];
    expect(
      await findings(
        permissionMissing,
        objects,
        allowing(() => false),
      ),
    ).toMatchObject([{ severity: 'info' }]);
  });
});

describe('kyverno-update-requests-pile-up', () => {
  const queue = (count, minutes) =>
    Array.from({ length: count }, (_, index) => ({
      apiVersion: 'kyverno.io/v2',
      kind: 'UpdateRequest',
      metadata: { namespace: HOME, name: `ur-${index}`, creationTimestamp: build.minutesAgo(minutes) },
      spec: { policy: 'sync' },
    }));

  test('a burst, or a few old ones, are healthy', async () => {
    expect(await findings(updateRequests, [...install(), generator, ...queue(300, 1)])).toEqual([]);
    expect(await findings(updateRequests, [...install(), generator, ...queue(5, 60)])).toEqual([]);
  });

  test('many old ones are a warning', async () => {
    expect(await findings(updateRequests, [...install(), generator, ...queue(300, 60)])).toMatchObject([
      { severity: 'warning' },
    ]);
  });

  test('a full queue behind an OOM-killed controller is one critical finding', async () => {
    const background = controller('background', { ready: 0 });
    const pod = build.pod(HOME, 'worker', {
      labels: background.spec.template.metadata.labels,
      node: 'node-a',
      state: 'oom-killed',
    });
    const alarms = await ownAlarms([
      ...install({ background, data: { updateRequestThreshold: '20' } }),
      pod,
      generator,
      ...queue(20, 1),
    ]);
    expect(alarms).toMatchObject([{ check: updateRequests.name, severity: 'critical', affected: [{ name: 'sync' }] }]);
    expect(notes(alarms[0])).toMatch(/from sync \(20\).*OOMKilled/s);
  });
});

describe('kyverno-exception-ineffective', () => {
  const running = (args, version = '1.19.0') => install({ admission: controller('admission', { args, version }) });
  const allow = exception('shop', 'labels', ['team']);
  const enabled = running(kyverno.EXCEPTIONS_ON);
  const copy = { name: 'autogen-team', match: matching('Deployment'), validate: {} };
  const copied = on('Pod', { status: { autogen: { rules: [copy] } } });

  test.each([
    ['every namespace', enabled],
    ['its namespace', running(['--enablePolicyException', '--exceptionNamespace', 'shop'])],
    ['the defaults of 1.12', running([], '1.12.1')],
  ])('honoured with %s', async (_, setting) => {
    expect(await findings(exceptionIneffective, [...setting, copied, allow])).toEqual([]);
  });

  test.each([
    ['the defaults of 1.13', [...running([], '1.13.0'), guard, allow]],
    ['no namespace', [...running(['--enablePolicyException=true']), guard, allow]],
    ['a Policy without its namespace', [...enabled, on('Pod', { namespace: 'shop' }), allow]],
    [
      'a forgotten autogen rule',
      [...enabled, copied, exception('shop', 'labels', ['team'], matching(['Pod', 'Deployment']))],
    ],
  ])('ignored with %s, until the fix', async (_, objects) => {
    await expectCured(exceptionIneffective, objects);
  });

  test.each([
    [[...running(['--enablePolicyException=true', '--exceptionNamespace=central']), guard, allow], 'wrong namespace'],
    [[...enabled, guard, exception('shop', 'lables', ['team'])], 'a policy that does not exist'],
    [[...enabled, guard, exception('shop', 'labels', ['owner'])], 'names no rule'],
    [[...enabled, copied, exception('shop', 'labels', ['team'], matching('Service'))], 'matches no kind'],
  ])('case %# needs a person', async (objects, summary) => {
    expect(await findings(exceptionIneffective, objects)).toMatchObject([
      { summary: expect.stringContaining(summary), fixes: [{ safety: 'manual' }] },
    ]);
  });
});

describe('kyverno-config-invalid', () => {
  const [object, list] = [kyverno.SELECTORS, [kyverno.SELECTORS]].map((value) => JSON.stringify(value));
  const at = (version, data) => [...install({ admission: controller('admission', { version }), data }), guard];

  test.each([
    ['1.13.0', { webhooks: list }],
    ['1.13.1', { webhooks: object }],
    ['latest', { webhooks: list }],
    ['1.19.0', { webhooks: '{}', excludeGroups: 'a,\n b\n', matchConditions: '[]' }],
  ])('healthy: %s with %j', async (version, data) => {
    expect(await findings(configInvalid, at(version, data))).toEqual([]);
  });

  test.each([
    ['1.13.1', 'webhooks', list, object],
    ['1.13.0', 'webhooks', object, list],
    ['1.19.0', 'webhooks', `{"<nil>":${object}}`, object],
    ['1.19.0', 'matchConditions', '{"name":"a","expression":"true"}', '[{"name":"a","expression":"true"}]'],
    ['1.19.0', 'resourceFilters', '[Pod, dev, *] [Event,*,*] [Secret,dev]', '[Pod,dev,*] [Event,*,*] [Secret,dev,*]'],
    ['1.19.0', 'excludeGroups', '["system:nodes", "admins"]', 'system:nodes,admins'],
    ['1.19.0', 'excludeGroups', '- system:nodes\n- admins\n', 'system:nodes,admins'],
  ])('%s: %s is rewritten from %s', async (version, key, value, corrected) => {
    const after = await expectCured(configInvalid, at(version, { [key]: value }));
    expect(after.find(({ kind }) => kind === 'ConfigMap').data[key]).toBe(corrected);
  });

  test('broken JSON and a missing ConfigMap need a person', async () => {
    const manual = [{ fixes: [{ safety: 'manual' }] }];
    expect(await findings(configInvalid, at('1.19.0', { webhooks: '{"name' }))).toMatchObject(manual);
    expect(
      await findings(
        configInvalid,
        at('1.19.0', {}).filter(({ kind }) => kind !== 'ConfigMap'),
      ),
    ).toMatchObject(manual);
  });
});
