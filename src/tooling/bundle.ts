import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type BuildOptions, type Metafile } from 'esbuild';
import { unicodeEscape } from '../log/escape.ts';

const common: BuildOptions = { bundle: true, platform: 'node', target: 'node20', legalComments: 'none' };

export async function bundleLauncher(outdir: string): Promise<void> {
  await build({ ...common, entryPoints: ['src/cli/launch.ts'], outfile: join(outdir, 'launch.cjs') });
}

/**
 * Makes one file of an executable, in two passes. In a single pass, esbuild keeps and runs every module that a library
 * behind `import()` re-exports, such as each command of the S3 SDK. Split into chunks first, it keeps what is used.
 */
export async function bundle(name: string, outdir: string, scratch: string): Promise<Metafile> {
  const { metafile } = await build({
    ...common,
    entryPoints: [`src/cli/${name}.ts`],
    outdir: scratch,
    format: 'esm',
    splitting: true,
    mainFields: ['module', 'main'],
    metafile: true,
  });
  const { outputFiles } = await build({
    ...common,
    entryPoints: [join(scratch, `${name}.js`)],
    // src/cli/launch.ts runs it as a script, which is handed `require` and has no `import()`.
    banner: { js: '(function (require) {"use strict";' },
    footer: { js: '})' },
    supported: { 'dynamic-import': false },
    minify: true,
    write: false,
  });
  writeFileSync(join(outdir, `${name}.cjs`), outputFiles.map(({ text }) => toAscii(text)).join(''));
  return metafile;
}

/** ASCII needs no decoding. esbuild escapes all other text itself, except in regular expressions. */
function toAscii(code: string): string {
  return code.replace(/[\u0080-\uffff]/g, unicodeEscape);
}
