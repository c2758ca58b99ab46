#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

if (['--help', '-h', 'help'].includes(process.argv.slice(2).join(' '))) {
  // The build has rendered it, and most of the start-up would be loading the bundle.
  process.stdout.on('error', () => {}).write(readFileSync(new URL('../dist/help.txt', import.meta.url)));
} else {
  // An import would first scan the whole bundle for the names that it exports.
  createRequire(import.meta.url)('../dist/cli.cjs');
}
