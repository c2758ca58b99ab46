import type { TestProject } from 'vitest/node';
import { messageOf } from '../../../src/model/errors.ts';
import { obtainBinaries } from '../control-plane/binaries.ts';

const NO_TEST = /(?!)/;

/** What it returns runs after the last test, so that a skip is also the last thing on the screen. */
export default function provideBinaries(project: TestProject): (() => void) | undefined {
  try {
    project.provide('binaries', obtainBinaries());
    return undefined;
  } catch (error) {
    if (process.env.CI === 'true') throw error;
    project.config.testNamePattern = NO_TEST;
    const rule = '!'.repeat(79);
    const warn = () => console.error(`\n${rule}\nSKIPPED: every test in test/cluster.\n${messageOf(error)}\n${rule}\n`);
    warn();
    return warn;
  }
}
