add_executable(s3_driver s3_driver.c)
target_link_libraries(s3_driver PRIVATE td_store)
