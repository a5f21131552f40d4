import { serve } from '../main.ts';
import { get } from '../steps/get/get.ts';
import { directory } from './directory.ts';

serve((request) => get(request, directory('in', process.argv[2])));
