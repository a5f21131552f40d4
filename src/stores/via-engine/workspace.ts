export { cliWorkspace } from './backend-cli.ts';
