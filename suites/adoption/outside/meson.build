foreach name : ['builds', 'nights', 'templates']
  test(
    name + ' outside the checkout',
    python,
    args: ['-B', files('test_' + name + '.py')],
    env: adoption_env,
    suite: ['installed', 'slow'],
    priority: 1,
    timeout: 1200,
  )
endforeach
