// Carries out agreed fixes, stage by stage: prove again, write, wake, verify.
import type { Diagnosis } from '../diagnosis/diagnose.ts';
import { groupBy, unique } from '../model/collections.ts';
import { messageOf } from '../model/errors.ts';
import type { Change } from '../model/fix.ts';
import { describe, refKey } from '../model/ref.ts';
import type { FixResult, Proposal } from '../model/repair.ts';
import { SECOND } from '../model/time.ts';
import { counted } from '../model/wording.ts';
import { agreedChanges, withoutWakes } from './agreement.ts';
import { Job } from './job.ts';
import { progressOf } from './recovery.ts';
import { dryRun } from './rehearse.ts';
import { AT_ONCE } from './requests.ts';
import { pause, type Run } from './run.ts';
import { verify } from './verify.ts';
import { checksOf, newGap, reported } from './workshop.ts';
import type { Attempt } from './writer.ts';

const MOST_ROUNDS = 4;
const GONE = 'The finding is no longer reported.';

/** `isStale` if time has passed since the diagnosis, as at a prompt: the fault may have ended by itself. */
export async function applyFixes(run: Run, proposals: Proposal[], isStale: boolean): Promise<FixResult[]> {
  const jobs = proposals.map((proposal) => new Job(proposal));
  for (const job of jobs) if (job.proposal.refusal) job.end('refused', job.proposal.refusal);
  const hasWritten = (): boolean => jobs.some(({ made }) => made.length > 0);
  const isFixed = (id: string): boolean => {
    const outcome = jobs.find(({ proposal }) => proposal.finding.id === id)?.ending?.outcome;
    return outcome === 'fixed' || outcome === 'not-needed';
  };

  for (const stage of groupBy(jobs, ({ proposal }) => proposal.stage).values()) {
    if (run.signal.aborted) break;
    for (const job of stage) {
      const unmet = job.proposal.after.find((id) => !isFixed(id));
      if (unmet) job.end('stopped', `It needs ${unmet} to be fixed first.`);
    }
    const open = (): Job[] => stage.filter(({ ending }) => !ending);
    await writeStage(run, open(), isStale || hasWritten(), hasWritten);
    const applied = stage.flatMap(({ made }) => made).filter(({ state }) => state === 'applied');
    const objects = new Set(applied.map(({ change }) => refKey(change.target)));
    if (objects.size > 0) run.say(`Saved ${counted(objects.size, 'object')} to the journal, and made the changes.`);
    await verify(run, open());
  }
  return jobs.map((job) => job.result());
}

async function writeStage(run: Run, jobs: Job[], mustProve: boolean, hasWritten: () => boolean): Promise<void> {
  const conflicts = new Map<Job, string>();
  let pending = new Map(jobs.map((job) => [job, withoutWakes(job.proposal.fix.changes)]));
  for (let round = 1; pending.size > 0; round++) {
    if (mustProve || round > 1) pending = await proveAgain(run, [...pending.keys()], conflicts, hasWritten());
    const total = [...pending.values()].flat().length;
    let done = 0;
    const advance = (count: number): void => {
      done += count;
      run.count('Writing', done, total);
    };
    for (const [job, changes] of pending) {
      const conflict = await writeJob(run, job, changes, advance);
      if (!conflict || job.ending) pending.delete(job);
      else conflicts.set(job, conflict);
    }
    if (round < MOST_ROUNDS) {
      for (const job of pending.keys()) run.say(`${conflicts.get(job)} Diagnosing again.`);
      continue;
    }
    for (const job of pending.keys()) job.end('stopped', `${conflicts.get(job)} Gave up after ${round} attempts.`);
    return;
  }
}

/** The changes that each job still has to make. A job that has none is left out. */
async function proveAgain(
  run: Run,
  jobs: Job[],
  conflicts: Map<Job, string>,
  hasWritten: boolean,
): Promise<Map<Job, Change[]>> {
  const pending = new Map<Job, Change[]>();
  let now: Diagnosis;
  try {
    now = await run.diagnose(unique(jobs.flatMap(({ proposal }) => checksOf(proposal.finding))));
  } catch (error) {
    for (const job of jobs) job.end('stopped', `It could not be diagnosed again: ${messageOf(error)}`);
    return pending;
  }
  for (const job of jobs) {
    const { finding } = job.proposal;
    const stop = (why: string): void => job.end('stopped', [conflicts.get(job), why].filter(Boolean).join(' '));
    const fresh = reported(finding.id, now);
    const changes = fresh?.id === finding.id ? agreedChanges(job.proposal, fresh) : undefined;
    const gap = newGap(finding, run.diagnosis, now);
    if (gap) stop(`It could not be proved again (${gap}).`);
    else if (changes) pending.set(job, changes);
    else if (fresh?.id === finding.id) stop('The fix would now differ from the preview. Run it again to see how.');
    else if (fresh) stop(`It is now a symptom of ${fresh.id}: ${fresh.summary}.`);
    else if (job.made.length > 0)
      job.notes.set('rest', 'The finding ended before every change was made; the rest were left.');
    else if (hasWritten && (await hasRecovered(run, job)))
      job.end('not-needed', `${conflicts.get(job) ?? ''} ${GONE}`.trim());
    else stop(GONE);
  }
  return pending;
}

async function hasRecovered({ connection }: Run, { proposal }: Job): Promise<boolean> {
  return (await progressOf(connection, proposal.fix.recovery ?? [])).why === undefined;
}

/** Returns a sentence on the first conflict, if there was one. */
async function writeJob(
  run: Run,
  job: Job,
  changes: Change[],
  advance: (count: number) => void,
): Promise<string | undefined> {
  const sentence = ({ change, reason }: Attempt): string => `${describe(change.target)}: ${reason}.`;
  let conflict: string | undefined;
  for (const batch of batchesOf(changes)) {
    // Other objects' finalizers do not depend on the one in conflict. Anything else may.
    if (conflict && batch[0]?.type !== 'remove-finalizers') break;
    const waiting = batch.find((change) => job.waits(change));
    if (waiting) await admitted(run, waiting);
    if (run.signal.aborted) {
      job.end('stopped', 'Interrupted.');
      break;
    }
    const attempts = await run.writer.write(batch.map((change) => job.order(change)));
    job.attempts.push(...attempts);
    advance(batch.length);
    const failed = attempts.find(({ result }) => result === 'failed');
    if (failed) job.end('stopped', sentence(failed));
    const clash = attempts.find(({ result }) => result === 'conflict');
    conflict ??= clash && sentence(clash);
    if (failed || (clash && clash.change.type !== 'remove-finalizers')) break;
  }
  return conflict;
}

/** Finalizer removals from different objects go out together. Every other change goes alone, in order. */
function batchesOf(changes: Change[]): Change[][] {
  const batches: Change[][] = [];
  for (const change of changes) {
    const batch = batches.at(-1);
    const fits = (other: Change): boolean =>
      other.type === change.type && refKey(other.target) !== refKey(change.target);
    if (change.type === 'remove-finalizers' && batch && batch.length < AT_ONCE && batch.every(fits)) batch.push(change);
    else batches.push([change]);
  }
  return batches;
}

/** Admission learns of the earlier change a moment late, or once a backend is up. Then the real write decides. */
async function admitted(run: Run, change: Change): Promise<void> {
  const deadline = Date.now() + run.timeout;
  while (!run.signal.aborted && Date.now() < deadline) {
    const { dryRun: answer, reason } = await dryRun(run.connection, change);
    if (answer !== 'refused') return;
    run.waiting(`Waiting to change ${describe(change.target)}: ${reason}`);
    await pause(run, SECOND);
  }
}
