// A Kyverno install and its policies, as objects. The release and the namespace are not the usual ones.
import * as build from './objects.ts';

export const HOME = 'policy';
export const RELEASE = 'pol-kyverno';

export const DEFAULT_FILTERS = `[*/*,${HOME},*] [Event,*,*] [*/*,kube-system,*] [Node,*,*] [Node/?*,*,*] [Pod/binding,*,*] [ReplicaSet,*,*]`;
export const SELECTORS = { namespaceSelector: build.notInNamespaces('kube-system', HOME) };

const READY = { conditions: [{ type: 'Ready', status: 'True', reason: 'Succeeded', message: 'Ready' }] };
export const NOT_READY = { conditions: [{ type: 'Ready', status: 'False', reason: 'Failed', message: 'Not Ready' }] };

export function componentLabels(role: string) {
  return { 'app.kubernetes.io/component': `${role}-controller`, 'app.kubernetes.io/instance': 'pol' };
}

export function controller(role: string, { version = '1.19.0', args = [], replicas = 1, ready = replicas } = {}) {
  const env = [
    { name: 'KYVERNO_NAMESPACE', value: HOME },
    { name: 'INIT_CONFIG', value: RELEASE },
  ];
  const name = `kyverno-${role}-controller`;
  const containers = [{ name: 'kyverno', image: `example.com:5000/kyverno/kyverno:v${version}`, args, env }];
  const deployment = build.deployment(HOME, name, {
    replicas,
    labels: componentLabels(role),
    spec: { containers, serviceAccountName: name },
  });
  return { ...deployment, status: { replicas, readyReplicas: ready } };
}

/** An undefined value leaves a default key out. */
export function config(data = {}) {
  const all = {
    excludeGroups: 'system:nodes',
    resourceFilters: DEFAULT_FILTERS,
    webhooks: JSON.stringify(SELECTORS),
    ...data,
  };
  return build.configMap(HOME, RELEASE, JSON.parse(JSON.stringify(all)));
}

const EVERYTHING = [build.rule('*', '*/*', { apiGroups: ['*'] })];

export function hook(path: string, fields = {}) {
  const clientConfig = { service: { namespace: HOME, name: `${RELEASE}-svc`, port: 443, path } };
  return build.webhook(`${path.split('/')[1]}.kyverno.svc-fail`, {
    clientConfig,
    rules: EVERYTHING,
    ...SELECTORS,
    ...fields,
  });
}

export function hooks({
  mutating = [hook('/mutate/fail'), hook('/mpol')],
  validating = [hook('/validate/fail'), hook('/vpol')],
} = {}) {
  const meta = { labels: { 'webhook.kyverno.io/managed-by': 'kyverno' } };
  return [
    build.mutatingWebhooks('kyverno-resource-mutating-webhook-cfg', mutating, meta),
    build.validatingWebhooks('kyverno-resource-validating-webhook-cfg', validating, meta),
  ];
}

/** A running install whose webhooks send it everything. Each part can be replaced. */
export function install({
  data = {},
  admission = controller('admission'),
  background = controller('background'),
  webhooks = hooks(),
  state = 'ready',
} = {}) {
  const server = build.pod(HOME, 'server', { labels: admission.spec.template.metadata.labels, node: 'node-a', state });
  return [
    ...[HOME, 'kube-system', 'shop'].map((name) => build.namespace(name)),
    ...[admission, background].filter(Boolean),
    config(data),
    server,
    build.service(HOME, `${RELEASE}-svc`, { selector: { app: admission.metadata.name } }),
    build.endpointSlice(HOME, `${RELEASE}-svc`, [server]),
    ...webhooks,
  ];
}

export function matching(kinds: string | string[], fields = {}) {
  return { any: [{ resources: { kinds: [kinds].flat(), ...fields } }] };
}

export function validateRule(name: string, match: object, fields = {}) {
  return {
    name,
    match,
    validate: { failureAction: 'Enforce', pattern: { metadata: { labels: { team: '?*' } } } },
    ...fields,
  };
}

export function mutateRule(name: string, mutate: object, fields = {}) {
  return { name, match: matching('Pod'), mutate, ...fields };
}

export const HARDEN = { patchStrategicMerge: { spec: { securityContext: { '+(runAsNonRoot)': true } } } };

export function policy(name: string, rules: object[], { namespace = undefined, spec = {}, status = {} } = {}) {
  return {
    apiVersion: 'kyverno.io/v1',
    kind: namespace ? 'Policy' : 'ClusterPolicy',
    metadata: { name, namespace },
    spec: { rules, ...spec },
    status: { ...READY, ...status },
  };
}

export function celPolicy(kind: string, name: string, resourceRules: object[], spec = {}, status = {}) {
  return {
    apiVersion: 'policies.kyverno.io/v1',
    kind,
    metadata: { name },
    spec: { matchConstraints: { resourceRules }, ...spec },
    status: { conditionStatus: { ready: true }, ...status },
  };
}

export function exception(namespace: string, policyName: string, ruleNames: string[], match = matching('Pod')) {
  const spec = { exceptions: [{ policyName, ruleNames }], match };
  return { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata: { namespace, name: 'allow' }, spec };
}

export const EXCEPTIONS_ON = ['--enablePolicyException=true', '--exceptionNamespace=*'];

/** Answers access reviews, for `override`. */
export function allowing(isAllowed: (question) => boolean = () => true) {
  return { override: { allows: async (question) => ({ known: true, value: isAllowed(question) }) } };
}
