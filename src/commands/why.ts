import { text as readText } from 'node:stream/consumers';
import { Args, Flags } from '@oclif/core';
import { deletionRows } from '../checks/finalizers/index.ts';
import { diagnose, inSkippedOrder, type Plan } from '../diagnosis/diagnose.ts';
import type { Outcome, Session } from '../diagnosis/session.ts';
import type { Analysis } from '../model/check.ts';
import { UserError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { isDeleting, type KubeObject } from '../model/object.ts';
import { describe, groupOf, namespaceOf, type Ref, refKey, refOf } from '../model/ref.ts';
import { counted } from '../model/wording.ts';
import type { Report } from '../report/document.ts';
import { inquireAboutError } from '../why/from-error.ts';
import { inquireAboutObject } from '../why/from-object.ts';
import type { Inquiry } from '../why/inquiry.ts';
import { type Paste, readPaste } from '../why/paste.ts';
import { DoctorCommand, exitCodeOf } from './base.ts';
import { type DiagnosisValues, diagnosisFlags } from './flags.ts';
import { invocationOf } from './invocation.ts';
import { allPolicyRows } from './survey.ts';
import { fetchTarget, parseTarget, resolveType, type Target } from './target.ts';

export class Why extends DoctorCommand {
  static override summary = 'Start from a victim or a pasted error, and end at the cause.';
  static override examples = [
    'why deployment/cart -n shop',
    'why ns old-team',
    'why pod/report-x7 --probe',
    `why --error 'failed calling webhook "pods.example.com"'`,
    'why --error - < helm.log',
  ];
  static override args = {
    type: Args.string({ ignoreStdin: true, description: 'TYPE/NAME or TYPE, as for kubectl get.' }),
    name: Args.string({ ignoreStdin: true, description: 'The name, if TYPE stands alone.' }),
  };
  static override flags = {
    error: Flags.string({ helpValue: 'TEXT', summary: 'An error, as it was pasted. - reads it from stdin.' }),
    ...diagnosisFlags,
  };

  override async run(): Promise<number> {
    const { args, flags } = await this.parse(Why);
    if ((args.type === undefined) === (flags.error === undefined)) {
      throw new UserError('why needs either an object or an error.', 'Write "why TYPE/NAME" or "why --error TEXT".');
    }
    if (flags.error === '-' && flags.from?.includes('-'))
      throw new UserError('--error and --from cannot both read stdin.', 'Put one of them in a file.');
    const plan = this.planOf(flags);
    return args.type === undefined
      ? this.fromError(
          readPaste(flags.error === '-' ? await readText(process.stdin) : (flags.error ?? '')),
          plan,
          flags,
        )
      : this.fromObject(parseTarget(args.type, args.name), plan, flags);
  }

  private async fromError({ text, failure }: Paste, plan: Plan, flags: DiagnosisValues): Promise<number> {
    const { cluster, connection } = await this.open(flags);
    const session = this.sessionOn(cluster, flags, connection, { reportedError: text });
    const inquiry = await session.attempt('why', (context) => inquireAboutError(context, failure), undefined);
    return this.finish(await answer(session, plan, inquiry, 'this error'), session, flags);
  }

  private async fromObject({ type, name }: Target, plan: Plan, flags: DiagnosisValues): Promise<number> {
    const { cluster, connection } = await this.open(flags);
    const { resource } = resolveType(cluster.discovery, type);
    const object = await fetchTarget(cluster, resource, name, flags.namespace ?? connection?.namespace ?? 'default');
    const suspects: KubeObject[] = [];
    const session = this.sessionOn(cluster, flags, connection, { namespace: namespaceOf(refOf(object)), suspects });
    const inquiry = await session.attempt('why', (context) => inquireAboutObject(context, object), undefined);
    suspects.push(...(inquiry.value?.suspects ?? []));
    const report = await answer(session, plan, inquiry, `the trouble with ${describe(object)}`);
    return this.finish({ ...report, ...(await tableAbout(session, object)) }, session, flags);
  }

  private finish(report: Report, { cluster }: Session, flags: DiagnosisValues): number {
    this.printReport(report, flags.output, invocationOf(flags, cluster));
    return exitCodeOf(report, flags['fail-on']);
  }
}

async function answer(
  session: Session,
  plan: Plan,
  { value: inquiry, skipped }: Outcome<Inquiry | undefined>,
  topic: string,
): Promise<Report> {
  const diagnosis = await diagnose(session, {
    ...plan,
    wanted: (check) => check.castsDoubt || (inquiry?.wanted(check) ?? false),
  });
  const doubters = plan.checks.filter(({ castsDoubt }) => castsDoubt).map(({ name }) => name);
  const concerns = (finding: Finding): boolean => inquiry?.concerns(finding) ?? false;
  const causes = diagnosis.findings.filter(concerns);
  return {
    source: session.cluster.source,
    findings: diagnosis.findings.filter((finding) => causes.includes(finding) || doubters.includes(finding.check)),
    ignored: diagnosis.ignored.filter(concerns),
    skipped: inSkippedOrder([...skipped, ...diagnosis.skipped]),
    overview: [],
    answer: {
      verdict: verdictOf(causes, topic) ?? inquiry?.otherwise ?? 'It could not be examined.',
      lookedAt: inquiry?.lookedAt ?? [],
    },
  };
}

function verdictOf(causes: Finding[], topic: string): string | undefined {
  if (causes.length === 0) return undefined;
  if (causes.every(({ check, severity }) => check === 'request-refused' && severity === 'info'))
    return 'Nothing is broken: a policy is doing its job.';
  return `${counted(causes.length, 'finding')} ${causes.length === 1 ? 'bears' : 'bear'} on ${topic}.`;
}

/** The verdicts on its finalizers if it is being deleted, or else, for a policy, its real coverage. */
async function tableAbout(session: Session, object: KubeObject): Promise<Partial<Report>> {
  const own = async <Row extends { object: Ref }>(rows: Analysis<Row[]>): Promise<Row[]> =>
    (await session.attempt('why', rows, [])).value.filter((row) => refKey(row.object) === refKey(refOf(object)));
  const deletions = isDeleting(object) ? await own(deletionRows) : [];
  if (deletions.length > 0) return { deletions, shown: 'deletions' };
  // Policies live in API groups with a domain. Workloads are spared the cost of the table.
  const policies = groupOf(object.apiVersion).includes('.') ? await own(allPolicyRows) : [];
  return policies.length > 0 ? { policies, shown: 'policies' } : {};
}
