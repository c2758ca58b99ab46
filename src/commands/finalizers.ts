import { Scan } from './scan.ts';

export class Finalizers extends Scan {
  static override summary = 'Show stuck deletions, with a verdict on each finalizer.';
  static override examples = ['finalizers', 'finalizers --stuck-after 30s'];

  protected override readonly area = 'finalizers';
}
