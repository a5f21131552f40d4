import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: ['check', 'in', 'out', 'terraform-resource'].map((name) => `src/cli/${name}.ts`),
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  write: false,
});

mkdirSync('dist', { recursive: true });
for (const { path, contents } of outputFiles) {
  // A step that starts during a build must not load half a file.
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}
