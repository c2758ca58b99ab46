// Writes release/: an archive for each platform of krew-manifest.yaml, and the manifest that names them.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { dump, load } from 'js-yaml';
import pjson from '../package.json' with { type: 'json' };
import { messageOf, UserError } from '../src/model/errors.ts';
import { writeArchive } from './release/archive.ts';
import { compile, signAdHoc } from './release/binary.ts';

const USAGE = 'npm run release -- [--base-url URL] [--homepage URL] [--platform OS/ARCH]...';
const FOLDER = 'release';

type Platform = { selector: { matchLabels: { os: string; arch: string } }; uri: string; sha256: string; bin: string };
type Manifest = { metadata: { name: string }; spec: { platforms: Platform[] } };
type Options = { 'base-url'?: string; homepage?: string; platform?: string[] };

function nameOf({ selector: { matchLabels } }: Platform): string {
  return `${matchLabels.os}/${matchLabels.arch}`;
}

function readOptions(known: string[]): Options {
  let options: Options;
  try {
    const text = { type: 'string' } as const;
    options = parseArgs({
      options: { 'base-url': text, homepage: text, platform: { ...text, multiple: true } },
    }).values;
  } catch (error) {
    throw new UserError(messageOf(error), USAGE);
  }
  const stray = options.platform?.find((name) => !known.includes(name));
  if (stray !== undefined) throw new UserError(`There is no platform "${stray}".`, `Give one of ${known.join(', ')}.`);
  const odd = [options['base-url'], options.homepage].find((url) => url !== undefined && !/^https?:\/\/\S+$/.test(url));
  if (odd !== undefined) throw new UserError(`"${odd}" is not an http or https address.`, USAGE);
  return options;
}

async function build(platform: Platform, baseUrl: string, scratch: string): Promise<Platform> {
  const name = nameOf(platform);
  const folder = resolve(FOLDER, name.replace('/', '-'));
  const binary = join(folder, platform.bin);
  mkdirSync(folder);
  compile(name, binary, scratch);
  if (name === 'darwin/amd64' && !signAdHoc(binary))
    console.warn(`warning: ${name} keeps a stale signature, as codesign is not on PATH. See docs/releasing.md.`);
  const file = basename(platform.uri);
  const sha256 = await writeArchive(join(FOLDER, file), platform.bin, binary);
  console.log(`${sha256}  ${FOLDER}/${file}`);
  return { ...platform, uri: `${baseUrl.replace(/\/+$/, '')}/${file}`, sha256 };
}

async function release(scratch: string): Promise<void> {
  const source = load(readFileSync('krew-manifest.yaml', 'utf8')) as Manifest;
  const { platform: only, homepage, 'base-url': baseUrl } = readOptions(source.spec.platforms.map(nameOf));
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER);
  const platforms = await Promise.all(
    source.spec.platforms
      .filter((platform) => only?.includes(nameOf(platform)) ?? true)
      .map((platform) => build(platform, baseUrl ?? pathToFileURL(FOLDER).href, scratch)),
  );
  const spec = { ...source.spec, version: `v${pjson.version}`, ...(homepage && { homepage }), platforms };
  const manifest = join(FOLDER, `${source.metadata.name}.yaml`);
  writeFileSync(manifest, dump({ ...source, spec }, { lineWidth: -1 }));
  console.log(`Wrote ${manifest}.`);
  if (!baseUrl) console.log('It names local files, as --base-url was not given. Install with krew and --archive.');
}

const scratch = mkdtempSync(join(tmpdir(), 'policy-doctor-release-'));
try {
  await release(scratch);
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`error: ${error.message}\n${error.nextStep}`);
  process.exitCode = 2;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
