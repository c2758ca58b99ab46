import { Scan } from './scan.ts';

export class Webhooks extends Scan {
  static override summary = 'Show what each webhook intercepts, and check the whole admission path.';
  static override examples = ['webhooks', 'webhooks --probe', 'webhooks --check webhook-deadlock --fail-on warning'];

  protected override readonly area = 'webhooks';
}
