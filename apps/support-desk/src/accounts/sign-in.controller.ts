import { Body, Controller, Post, Res } from '@nestjs/common';
import { IsIn } from 'class-validator';
import type { Response } from 'express';

class SignIn {
  @IsIn(['customer', 'manager']) role!: 'customer' | 'manager';
}

@Controller('api/sign-in')
export class SignInController {
  /** Each cookie has its own path, so one browser can be the customer and the manager at once. */
  @Post()
  signIn(@Body() { role }: SignIn, @Res({ passthrough: true }) response: Response): void {
    const path = role === 'manager' ? '/console' : '/api';
    response.cookie('demo_account', `demo-${role}`, { path, httpOnly: true, sameSite: 'strict' });
  }
}
