import type { Check } from '../model/check.ts';
import type { Finding } from '../model/finding.ts';

/** What `why` has learnt from its starting point, and so which checks to run and which findings to keep. */
export type Inquiry = {
  wanted(check: Check): boolean;
  concerns(finding: Finding): boolean;
  lookedAt: string[];
  /** The answer if no finding concerns it. */
  otherwise: string;
};
