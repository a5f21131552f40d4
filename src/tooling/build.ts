import { build } from 'esbuild';

await build({
  entryPoints: { check: 'src/cli/check.ts', in: 'src/cli/in.ts', out: 'src/cli/out.ts' },
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
});
