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
