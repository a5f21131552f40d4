import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type BuildOptions, type Metafile, transform } from 'esbuild';
import { unicodeEscape } from '../src/log/escape.ts';

const common = { platform: 'node', target: 'node20', legalComments: 'none' } satisfies BuildOptions;

export async function bundleLauncher(outdir: string): Promise<void> {
  await build({ ...common, bundle: true, entryPoints: ['src/cli/launch.ts'], outfile: join(outdir, 'launch.cjs') });
}

/** Bundles an executable into a folder, split at each `import()`, so that a step reads only the code that it runs. */
export async function bundle(name: string, parent: string): Promise<Metafile> {
  const outdir = join(parent, name);
  const { metafile, outputFiles } = await build({
    ...common,
    bundle: true,
    entryPoints: { main: `src/cli/${name}.ts` },
    outdir,
    format: 'esm',
    splitting: true,
    mainFields: ['module', 'main'],
    // The SDK would warn in each build's log of a Node that it is going to drop.
    define: { 'process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED': '"true"' },
    metafile: true,
    write: false,
  });
  mkdirSync(outdir);
  await Promise.all(outputFiles.map(async ({ path, text }) => writeFileSync(path, await toScript(text))));
  return metafile;
}

/** esbuild splits only modules, and Node 20 has a code cache only for scripts. src/cli/launch.ts runs these. */
async function toScript(module: string): Promise<string> {
  const { code } = await transform(module, {
    ...common,
    // For Node, esbuild would list each export once more, for the sake of `import`.
    platform: 'neutral',
    format: 'cjs',
    banner: '(function (require, module) {"use strict";',
    footer: '})',
    supported: { 'dynamic-import': false },
    minify: true,
  });
  // ASCII needs no decoding. esbuild escapes all other text itself, except in regular expressions.
  return code.replace(/[\u0080-\uffff]/g, unicodeEscape);
}
