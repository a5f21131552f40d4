export { archiveFile, planJsonFile } from './record.ts';
