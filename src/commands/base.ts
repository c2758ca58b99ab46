import { Command, type Config } from '@oclif/core';
import { CHECKS, ENGINES } from '../catalog.ts';
import type { Plan } from '../diagnosis/diagnose.ts';
import { rank } from '../diagnosis/fold.ts';
import { parseSelector } from '../diagnosis/selection.ts';
import { Session } from '../diagnosis/session.ts';
import type { Options, Skipped } from '../model/check.ts';
import type { Cluster, Connection, Prober } from '../model/cluster.ts';
import { UserError } from '../model/errors.ts';
import { type Report, reportDocument, serialize } from '../report/document.ts';
import type { Invocation } from '../report/kubectl.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { renderText } from '../report/text.ts';
import type { ConnectionValues, DiagnosisValues, Format } from './flags.ts';
import { Progress, screenOf } from './terminal.ts';

export const EXIT = { ok: 0, found: 1, couldNotRun: 2, incomplete: 3 } as const;

/** What every command shares. `run` returns the exit code. */
export abstract class DoctorCommand extends Command {
  protected progress!: Progress;
  private connection?: Connection;

  abstract override run(): Promise<number>;

  protected override async init(): Promise<void> {
    this.progress = await Progress.create();
  }

  /** Errors are printed in one place, by `main`. */
  protected override async catch(error: Error): Promise<never> {
    throw error;
  }

  protected override async finally(): Promise<void> {
    this.progress.stop();
    this.connection?.close();
  }

  protected async connect(flags: ConnectionValues & { namespace?: string }): Promise<Connection> {
    const { connect } = await import('../cluster/live/connect.ts');
    this.connection = await connect(flags, {
      userAgent: `${this.config.name}/${this.config.version}`,
      onProgress: (text) => this.progress.show(text),
      onPrompt: () => this.progress.stop(),
    });
    return this.connection;
  }

  /** The cluster or the files that the flags name. */
  protected async open(flags: DiagnosisValues): Promise<{ cluster: Cluster; connection?: Connection }> {
    if (!flags.from) {
      const connection = await this.connect(flags);
      return { cluster: await connection.observe(), connection };
    }
    if (flags.probe)
      throw new UserError('--probe needs a live cluster, and --from reads files.', 'Leave out one of the two.');
    this.progress.show('Reading files');
    const { openSaved } = await import('../cluster/saved/open.ts');
    return { cluster: await openSaved(flags.from) };
  }

  protected sessionOn(
    cluster: Cluster,
    flags: DiagnosisValues,
    prober?: Prober,
    focus: Partial<Options> = {},
  ): Session {
    const options = {
      namespace: flags['all-namespaces'] ? undefined : flags.namespace || undefined,
      stuckAfter: flags['stuck-after'] ?? 0,
      readSecrets: flags['read-secrets'],
      ...focus,
    };
    if (flags.probe) this.progress.announce('Probing: dry runs will call the real webhooks. Nothing is stored.');
    return new Session({ cluster, engines: ENGINES, options, prober: flags.probe ? prober : undefined });
  }

  /** Call it before connecting, so that a mistyped check fails at once. */
  protected planOf(flags: DiagnosisValues): Plan {
    const names = CHECKS.map(({ name }) => name);
    const selectors = (texts: string[] = []): Plan['only'] => texts.map((text) => parseSelector(text, names));
    return { checks: CHECKS, only: selectors(flags.check), ignore: selectors(flags.ignore) };
  }

  protected print(text: string): void {
    this.progress.stop();
    process.stdout.write(text);
  }

  protected printReport(report: Report, format: Format, invocation: Invocation): void {
    if (format === 'json' || format === 'yaml') this.print(serialize(reportDocument(report, invocation), format));
    else if (format === 'markdown') this.print(renderMarkdown(report, invocation));
    else this.print(renderText(report, invocation, screenOf(format)));
  }
}

export type CommandClass = Omit<typeof DoctorCommand, 'prototype'> &
  (new (
    argv: string[],
    config: Config,
  ) => DoctorCommand);

export function completeness(skipped: Skipped[]): number {
  return skipped.some(({ required }) => required) ? EXIT.incomplete : EXIT.ok;
}

export function exitCodeOf({ findings, skipped }: Report, failOn: DiagnosisValues['fail-on']): number {
  const fails = failOn !== 'never' && findings.some(({ severity }) => rank(severity) <= rank(failOn));
  return fails ? EXIT.found : completeness(skipped);
}
