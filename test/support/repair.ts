// What the tests of `fix` and `undo` share.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { startGateway } from './gateway.ts';
import type { AuditedResult } from './terminal.ts';
import type { TestCluster } from './test-cluster.ts';

/** The requests that changed the cluster, or tried to. */
export function writesOf({ requests }: Pick<AuditedResult, 'requests'>) {
  return requests.filter(({ verb, requestURI, requestObject }) => {
    // A DELETE that has a body takes its options from the body alone.
    const isDryRun =
      verb === 'delete' && requestObject ? requestObject.dryRun?.includes('All') : requestURI.includes('dryRun=All');
    return !['get', 'list'].includes(verb) && !requestURI.endsWith('reviews') && !isDryRun;
  });
}

/** All that was printed, with wrapped lines joined. */
export function said({ stdout, stderr }: { stdout: string; stderr: string }): string {
  return `${stdout} ${stderr}`.replace(/\s+/g, ' ');
}

/** Each test starts with an empty journal, and a gateway that only passes requests on. */
export function useRepairs(cluster: TestCluster) {
  const folder = () => join(cluster.stateHome, 'policy-doctor');
  const files = () => (existsSync(folder()) ? readdirSync(folder()).map((name) => join(folder(), name)) : []);
  const repairs = {
    gateway: {} as Awaited<ReturnType<typeof startGateway>>,
    folder,
    files,
    records: () =>
      files().flatMap((file) =>
        readFileSync(file, 'utf8')
          .trimEnd()
          .split('\n')
          .map((line) => JSON.parse(line)),
      ),
    /** The id of the one finding that a scan with this `--check` gives. */
    async idOf(selector: string): Promise<string> {
      const { json } = await cluster.doctorJson(['--check', selector, '--stuck-after', '0']);
      expect(json.findings).toHaveLength(1);
      return json.findings[0].id;
    },
  };
  beforeAll(async () => {
    repairs.gateway = await startGateway(cluster.plane);
  });
  afterEach(() => {
    repairs.gateway.hook = undefined;
    rmSync(folder(), { recursive: true, force: true });
  });
  afterAll(() => repairs.gateway.close());
  return repairs;
}
