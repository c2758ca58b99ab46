/** In a domain that Kubernetes keeps for itself. Its SIGs' projects use x-k8s.io. */
const KUBERNETES = /^([^/]+\.)?(kubernetes|k8s)\.io(\/|$)/;

/** Whether it is one of Kubernetes' own that stay for as long as the object is in use. */
export function isProtection(finalizer: string): boolean {
  return KUBERNETES.test(finalizer) && /protection|exists-finalizer|service-cidr/.test(finalizer);
}

export type Platform = {
  /** Completes "it is removed by …". */
  name: string;
  /** Whether it does its part within seconds, so that any wait is a fault. */
  isPrompt: boolean;
};

const PLATFORMS: [RegExp, Platform][] = [
  [/^batch\.kubernetes\.io\/job-tracking$/, { name: 'the Job controller', isPrompt: true }],
  [/^(foregroundDeletion|orphan)$/, { name: 'the garbage collector', isPrompt: true }],
  [/^kubernetes\.io\/pvc?-protection$/, { name: 'kube-controller-manager', isPrompt: true }],
  [/^customresourcecleanup\./, { name: 'the API server', isPrompt: true }],
  [
    /^service\.kubernetes\.io\/load-balancer-cleanup$|^[^/]*\bgke\b/,
    { name: "the cloud provider's controller", isPrompt: false },
  ],
  [/^external-(attacher|provisioner)\b/, { name: 'the CSI driver', isPrompt: false }],
  [/^kubernetes\.io\//, { name: 'kube-controller-manager', isPrompt: false }],
];

/** The part of the platform that removes this finalizer. It is often not visible as a workload. */
export function platformOf(finalizer: string): Platform | undefined {
  return PLATFORMS.find(([pattern]) => pattern.test(finalizer))?.[1];
}

const CONSEQUENCES: [RegExp, string][] = [
  [
    /^clusterimagepolicies\.policy\.sigstore\.dev$/,
    'The policy stays in ConfigMap config-image-policies, and is still enforced from there.',
  ],
  [
    /^trustroots\.policy\.sigstore\.dev$/,
    'The trust root stays in ConfigMap config-sigstore-keys, and is still trusted from there.',
  ],
  [/^resources-finalizer\.argocd\./, 'All that the application deployed keeps running, unmanaged.'],
  [/^finalizers\.fluxcd\.io$/, 'All that Flux applied for it keeps running, unmanaged.'],
  [
    /\.k8s\.aws\b|crossplane\.io|cnrm\.cloud\.google\.com|serviceoperator\.azure\.com|karpenter\.|cluster\.x-k8s\.io/,
    'Its cloud resources stay, and are still billed.',
  ],
];

/** What is left behind when someone other than its controller removes this finalizer. */
export function consequenceOf(finalizer: string): string {
  const known = CONSEQUENCES.find(([pattern]) => pattern.test(finalizer))?.[1];
  return known ?? 'Its clean-up never runs, so anything that it made elsewhere stays.';
}
