import { rmSync, writeFileSync } from 'node:fs';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { thirdPartyLicenses } from './licenses.ts';

// Start-up is most of what check and get cost, and Node starts fastest from one small CommonJS file. So each program is
// one file, without the large libraries. Each of those is a file of its own, which is read only when it is used.

/** As the source imports them. A file of ours among them must import no other, or that would exist twice. */
const LARGE = /^(@smithy\/core\/config|fflate|node-forge|openpgp|semver|tar|yaml|\.\/(sdk|tree-sitter)\.ts)$/;

const options = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  minify: true,
  // Libraries tell errors and streams apart by the names of their classes.
  keepNames: true,
  legalComments: 'none',
  mainFields: ['module', 'main'],
  loader: { '.wasm': 'binary', '.asc': 'text' },
  // `debug` takes this if it happens to be installed.
  external: ['supports-color'],
  banner: { js: "'use strict';const $$url=require('node:url').pathToFileURL(__filename).href;" },
  define: {
    'import.meta.url': '$$url',
    // The SDK would warn in each build's log of a Node that it is going to drop.
    'process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED': '"true"',
  },
  outdir: 'dist',
  metafile: true,
} satisfies BuildOptions;

const libraries: Record<string, string> = {};
const leavingOutLarge: Plugin = {
  name: 'leave out the large libraries',
  setup(bundler) {
    bundler.onResolve({ filter: LARGE }, ({ path, resolveDir }) => {
      const file = `libraries/${path.replace(/^\.\/|\.ts$/g, '')}`;
      libraries[file] = path.startsWith('.') ? `${resolveDir}/${path}` : path;
      return { path: `./${file}.js`, external: true, sideEffects: false };
    });
  },
};

rmSync('dist', { recursive: true, force: true });
const programs = await build({
  ...options,
  entryPoints: ['check', 'in', 'out', 'terraform-resource'].map((name) => `src/cli/${name}.ts`),
  plugins: [leavingOutLarge],
  // Each import() becomes a require(), which spares starting Node's other loader. It would break tree-sitter.
  supported: { 'dynamic-import': false },
});
// The programs start these: see inLibraryThread in src/stores/sign-in.ts.
const threads = ['s3', 'gcs'].map((name) => [`threads/${name}`, `src/stores/${name}/library-thread.ts`] as const);
const rest = await build({ ...options, entryPoints: { ...libraries, ...Object.fromEntries(threads) } });

writeFileSync('dist/package.json', JSON.stringify({ type: 'commonjs' }));
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', thirdPartyLicenses([programs.metafile, rest.metafile]));
