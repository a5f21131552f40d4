import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

// A folder of src/ may import only from the folders after it.
const layers = [
  'cli',
  'steps',
  'legacy',
  'stores',
  'inputs',
  'engine',
  'history',
  'review',
  'config',
  'concourse',
  'formats',
  'log',
];
// Each of these libraries has one folder that uses it.
const owners = { execa: 'engine', tar: 'inputs', aws4: 'stores' };

const importRules = layers.map((layer, position) => ({
  files: [`src/${layer}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          ...layers.slice(0, position).map((above) => ({
            regex: `^(\\.\\./)+${above}/`,
            message: `Imports point down: ${layer} may not use ${above}.`,
          })),
          ...Object.entries(owners)
            .filter(([, owner]) => owner !== layer)
            .map(([library, owner]) => ({ regex: `^${library}`, message: `Only src/${owner} uses ${library}.` })),
        ],
      },
    ],
  },
}));

export default defineConfig(
  { ignores: ['dist', '.tools'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    files: ['{src,scripts}/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      curly: ['error', 'multi-line'],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    },
  },
  {
    files: ['bin/{check,in,out,terraform-resource}'],
    languageOptions: { sourceType: 'commonjs' },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  importRules,
);
