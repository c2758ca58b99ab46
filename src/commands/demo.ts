import { CHECKS, ENGINES } from '../catalog.ts';
import { Session } from '../diagnosis/session.ts';
import { DoctorCommand, EXIT } from './base.ts';
import { DEFAULT_STUCK_AFTER, outputFlags } from './flags.ts';
import { survey } from './survey.ts';

export class Demo extends DoctorCommand {
  static override summary = 'Diagnose a bundled cluster that has five incidents. It needs no cluster.';
  static override examples = ['demo', 'demo -o json'];
  static override flags = outputFlags;

  override async run(): Promise<number> {
    const { flags } = await this.parse(Demo);
    const { demoCluster } = await import('../demo/cluster.ts');
    const options = { stuckAfter: DEFAULT_STUCK_AFTER, readSecrets: false };
    const report = await survey(new Session({ cluster: demoCluster(), engines: ENGINES, options }), { checks: CHECKS });
    this.printReport({ ...report, isTour: true }, flags.output, {
      connection: ['--context demo'],
      diagnosis: [],
      canFix: true,
    });
    return EXIT.ok;
  }
}
