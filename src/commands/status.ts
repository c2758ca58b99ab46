import { Scan } from './scan.ts';

export class Status extends Scan {
  static override summary = 'Show what each policy reports beside what is really enforced.';
  static override examples = ['status', 'status -n shop -o wide'];

  protected override readonly area = 'status';
}
