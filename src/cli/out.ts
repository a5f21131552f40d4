import { directoryOf, serve } from '../main.ts';
import { put } from '../steps/put/put.ts';

serve((request) => put(request, directoryOf('out')), 'windDown');
