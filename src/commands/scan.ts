import type { Area } from '../model/check.ts';
import { DoctorCommand, exitCodeOf } from './base.ts';
import { type DiagnosisValues, diagnosisFlags } from './flags.ts';
import { invocationOf } from './invocation.ts';
import { survey } from './survey.ts';

export class Scan extends DoctorCommand {
  static override summary = "Find why a cluster's policy machinery is hurting it, and the smallest safe fix.";
  static override examples = ['', '-n shop --probe', '--from cluster.json.gz -o markdown'];
  static override flags = diagnosisFlags;

  protected readonly area?: Area;

  async run(): Promise<number> {
    return this.scan((await this.parse(Scan)).flags);
  }

  protected async scan(flags: DiagnosisValues): Promise<number> {
    const plan = this.planOf(flags);
    const { cluster, connection } = await this.open(flags);
    const report = await survey(this.sessionOn(cluster, flags, connection), plan, this.area);
    this.printReport(report, flags.output, invocationOf(flags, cluster));
    return exitCodeOf(report, flags['fail-on']);
  }
}
