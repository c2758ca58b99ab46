import type { Webhook } from '../../../model/admission.ts';
import type { Evidence } from '../../../model/finding.ts';
import type { Fix } from '../../../model/fix.ts';

/** One way in which TLS to a webhook server fails, or soon will. */
export type TlsProblem = {
  /** Follows the server's name in the headline: `has an expired certificate`. */
  headline: string;
  cause: string;
  evidence: Evidence[];
  /** False while it is only coming. */
  failsNow: boolean;
  confirmed: boolean;
  since?: string;
  /** Only if some of the server's webhooks are spared. */
  webhooks?: [Webhook, ...Webhook[]];
  fixes: Fix[];
};

const INJECTORS: [annotation: string, injector: string][] = [
  ['cert-manager.io/inject-ca-from', "cert-manager's cainjector"],
  ['cert-manager.io/inject-ca-from-secret', "cert-manager's cainjector"],
  ['cert-manager.io/inject-apiserver-ca', "cert-manager's cainjector"],
  ['service.beta.openshift.io/inject-cabundle', "OpenShift's service CA operator"],
];

/** Who the configuration asks to fill in its caBundle. */
export function injectorOf({
  configuration,
}: Webhook): { name: string; annotation: string; value: string } | undefined {
  for (const [annotation, name] of INJECTORS) {
    const value = configuration.metadata.annotations?.[annotation];
    if (value) return { name, annotation, value };
  }
  return undefined;
}
