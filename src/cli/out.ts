import { serve } from '../main.ts';
import { put } from '../steps/put/put.ts';
import { directory } from './directory.ts';

serve((request) => put(request, directory('out', process.argv[2])), 'windDown');
