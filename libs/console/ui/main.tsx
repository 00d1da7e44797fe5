import { render } from 'preact';
import { App } from './app.js';
import { startRouter } from './data/router.js';
import './styles/base.css';
import './styles/layout.css';
import './styles/parts.css';
import './styles/views.css';
import './styles/account.css';
import './styles/controls.css';
import './styles/runs.css';
import './styles/replay.css';

startRouter();
render(<App />, document.getElementById('app')!);
