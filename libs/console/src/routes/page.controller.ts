import { Controller, Get, Res } from '@nestjs/common';
import { contentSecurityPolicy, html } from '../generated/page.js';
import { Replies } from '../http/replies.js';
import { ConsoleSettings } from '../options.js';

/** One document with its script and styles inline, so that it works under any prefix or proxy. */
@Controller()
export class ToolgatePageController {
  private readonly html: string;

  constructor(
    { auth, signInUrl = '' }: ConsoleSettings,
    private readonly replies: Replies,
  ) {
    const settings = `data-auth="${auth}" data-sign-in="${encodeURIComponent(signInUrl)}"`;
    this.html = html.replace('data-auth="cookie"', settings);
  }

  @Get()
  page(@Res() response: unknown): void {
    this.replies.setHeaders(response, {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': contentSecurityPolicy,
    });
    this.replies.send(response, this.html);
  }
}
