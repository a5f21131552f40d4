import { defineConfig } from 'vitest/config';

export default defineConfig({
  plugins: [
    {
      name: 'wasm as bytes, as in the bundle',
      enforce: 'pre',
      load: (id) =>
        id.endsWith('.wasm')
          ? `import { readFileSync } from 'node:fs'; export default readFileSync(${JSON.stringify(id)});`
          : undefined,
    },
  ],
  test: {
    include: ['test/**/*.test.ts'],
    server: { deps: { inline: [/\.wasm$/] } },
    globalSetup: 'test/support/global-setup.ts',
    env: { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' },
    // Most tests wait for real Terraform, which keeps a core busy.
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
