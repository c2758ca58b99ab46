import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter } from 'node:path';
import type { Skipped } from '../../src/model/check.ts';
import type { Finding } from '../../src/model/finding.ts';
import type { AuditedRequest } from './control-plane/audit.ts';
import type { ControlPlane } from './control-plane/control-plane.ts';
import { DOCTOR, jsonOf, type Result, type Running, type RunOptions, shellLine, spawnCommand } from './program.ts';

/** `user` is `doctor` unless given, who may do anything. */
export type UserOptions = RunOptions & { user?: string };

/** `requests` is what the audit log gained during the run. */
export type AuditedResult = Result & { requests: AuditedRequest[] };

type Report = {
  findings: (Omit<Finding, 'fixes'> & { fixes: (Finding['fixes'][number] & { commands: string[] })[] })[];
  skipped: Skipped[];
};

/** Commands as someone with a kubeconfig for this cluster would run them. */
export class Terminal {
  readonly plane: ControlPlane;
  /** XDG_STATE_HOME for every run, so that `undo` finds what `fix` saved. */
  readonly stateHome: string;
  private readonly searchPath: string;

  constructor(plane: ControlPlane) {
    const { workspace, binaries } = plane;
    this.plane = plane;
    this.stateHome = workspace.path('state');
    this.searchPath = [workspace.path('bin'), process.env.PATH].join(delimiter);
    mkdirSync(workspace.path('bin'));
    symlinkSync(binaries.kubectl, workspace.path('bin/kubectl'));
    chmodSync(workspace.write('bin/kubectl-policy_doctor', `#!/bin/sh\nexec ${shellLine(DOCTOR)} "$@"\n`), 0o755);
  }

  async doctor(args: string[] = [], options?: UserOptions): Promise<AuditedResult> {
    const before = this.plane.audit().length;
    const result = await this.spawnDoctor(args, { stdin: '', ...options }).result;
    return { ...result, requests: this.plane.audit().slice(before) };
  }

  /** Adds `-o json`, and parses what is printed. */
  async doctorJson<T = Report>(args: string[] = [], options?: UserOptions): Promise<AuditedResult & { json: T }> {
    const result = await this.doctor([...args, '-o', 'json'], options);
    return { ...result, json: jsonOf<T>(result) };
  }

  /** For signals and prompts. */
  spawnDoctor(args: string[], options?: UserOptions): Running {
    return this.spawn([...DOCTOR, ...args], options);
  }

  /** Real kubectl, as the administrator. Returns its output, and rejects if it fails. */
  async kubectl(args: string[], options?: UserOptions): Promise<string> {
    const { result } = this.spawn([this.plane.binaries.kubectl, ...args], { user: 'admin', stdin: '', ...options });
    const { code, stdout, stderr } = await result;
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')} failed: ${stderr}`);
    return stdout;
  }

  /** Runs printed commands, up to the first that fails. `kubectl policy-doctor` works in them. */
  bash(commands: string | string[], options?: UserOptions): Promise<Result> {
    return this.spawn(['bash', '-eo', 'pipefail', '-c', [commands].flat().join('\n')], { stdin: '', ...options })
      .result;
  }

  private spawn(command: string[], { user, env, ...options }: UserOptions = {}): Running {
    const ours = { KUBECONFIG: this.plane.kubeconfig(user), XDG_STATE_HOME: this.stateHome, PATH: this.searchPath };
    const running = spawnCommand(command, { ...options, env: { ...ours, ...env } });
    this.plane.workspace.adopt(running.child);
    return running;
  }
}
